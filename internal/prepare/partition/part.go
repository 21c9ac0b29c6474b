// Package partition owns graphs that are split over machines: who owns each node, the files of
// the parts, and the one part that a machine opens.
package partition

import (
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
)

// Method is how nodes were given to parts.
type Method string

// GLT's folders record no method; the reference writes only random ones.
const (
	Random     Method = "random"
	METIS      Method = "metis"
	Scotch     Method = "scotch"
	Assignment Method = "assignment"
)

// Closed reports whether the closed division allows the method: it must not look at the data.
func (m Method) Closed() bool { return m == Random }

// Part is what one machine holds of a partitioned graph. The nodes that it owns are numbered as
// rows, in ascending order of their global ids; Book.Row gives a node's row.
type Part struct {
	// Schema describes the whole graph, with global counts.
	Schema       graph.Schema
	Index, Parts int
	Method       Method
	// Identity is the same in all parts of one partitioning, wherever they were copied to.
	Identity string

	// Books has one entry for each node type.
	Books []*Book
	// Edges has the incoming edges of the owned nodes for each relation. Destinations are rows;
	// sources are global ids, in ascending order.
	Edges []graph.CSC
	// Features has the owned rows of each node type, as [rows, width] chunks in the order of the rows.
	Features [][]array.Array

	// Supervision is the whole graph's: labels by global id, and the seeds in their original order.
	dataset.Supervision
	dataset.Description
	// Direction is what the edges have, if the parts keep it.
	Direction dataset.Direction
	// Files tells whether what was opened has changed since.
	Files mapfault.Files

	release []func()
}

// Close unmaps the part's files.
func (p *Part) Close() {
	for _, release := range slices.Backward(p.release) {
		release()
	}
	p.release = nil
}

// completeLoops applies dataset.Options.AllLoops.
func (p *Part) completeLoops(o dataset.Options) error {
	for relation, r := range p.Schema.Relations {
		if !o.AllLoops || !o.AddReverse || o.SkipEdges || !dataset.HasSelfLoops(p.Schema, r) {
			continue
		}
		book := p.Books[r.Dst]
		edges, release, err := dataset.CompleteLoops(p.Edges[relation], book.Rows(), func(first int) (ids []int32) {
			for row, id := range book.Owned() {
				if int(row) >= first {
					ids = append(ids, id)
				}
			}
			return ids
		})
		if err != nil {
			return err
		}
		if p.Edges[relation] = edges; release != nil {
			p.onClose(release)
		}
	}
	return nil
}

func (p *Part) onClose(release func()) { p.release = append(p.release, release) }

// Folder is where the parts of a data set are, ours and GLT's alike.
func Folder(path, name string) string { return filepath.Join(path, name+folderSuffix) }

const folderSuffix = "-partitions"
