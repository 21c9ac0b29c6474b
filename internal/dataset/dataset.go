// Package dataset owns IGBH's folder layout: which files make a data set, which relations follow
// from the stored ones, and whether the files are sound. Inspect takes stock of a folder and builds
// nothing; Open gives a run everything but the loaded features.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/array"
)

// Errors that a caller may be able to remedy, wrapped by those of Inspect and Open.
var (
	ErrMissing = errors.New("no data set")
	ErrNoSeeds = errors.New("no seeds")
)

// Options say which data set to open, and in which form.
type Options struct {
	// The files are in Folder(Path, Name).
	Path, Name string
	// Target is the node type that is classified; empty means the only one that has labels, or else paper.
	Target string
	// Classes chooses the label file. With 0 it is 2,983 for IGBH, and otherwise what the labels hold.
	Classes    int
	AddReverse bool
	// Inference builds the graph as MLPerf Inference does: a symmetric relation has one self-loop on every
	// node, and every size of IGBH has all relations.
	Inference bool
	// AllLoops gives every node of a symmetric relation its self-loops. The reference stops at the last node that has an edge.
	AllLoops bool
	// Directed splits each symmetric relation into fwd_<name> and rev_<name>, which get no self-loops.
	Directed bool
	// OriginalFeatures keeps an empty FeatureType from choosing a narrower copy.
	OriginalFeatures bool
	// Layout and FeatureType are the forms that are wanted; their zero values take the best on disk.
	Layout      Layout
	FeatureType dtype.Type

	// SkipEdges leaves Dataset.Edges nil. SkipSeeds leaves the seeds nil and makes the labels optional.
	SkipEdges, SkipSeeds bool
	// ReadsLittle says that only a few nodes' neighbourhoods will be read, so no large file is worth a pass beforehand.
	ReadsLittle bool

	Threads int
	// Warn receives one line at a time, and may be nil.
	Warn func(message string)
}

// WantedFeatures is the stored form to prefer. Float32 stands for the most precise one, and 0 for the smallest.
func (o Options) WantedFeatures() dtype.Type {
	if o.FeatureType == 0 && o.OriginalFeatures {
		return dtype.Float32
	}
	return o.FeatureType
}

func (o Options) warnf(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(fmt.Sprintf(format, args...))
	}
}

// Folder is where the files of a data set are.
func Folder(path, name string) string {
	return filepath.Join(path, name, "processed")
}

// Dataset is a graph that is ready for a run. Close releases all of it.
type Dataset struct {
	*Inventory
	Supervision
	Description
	// Edges has the incoming edges of each relation.
	Edges []graph.CSC
	// Timeline is nil unless the target type IsDated. Edges are then its lists, and sampling must go by time.
	Timeline *graph.Timeline
	// Features has a [Count, Width] table for each node type, mapped but not read. It may have another
	// floating type than the one wanted, and need not be contiguous.
	Features []array.Array
}

// Open checks a data set, and maps or builds its edges. The quick checks come first.
func Open(ctx context.Context, options Options) (*Dataset, error) {
	inventory, err := Inspect(options)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Inventory: inventory}
	d.Features, err = inventory.Features(options.WantedFeatures())
	if err == nil {
		d.Supervision, err = inventory.Supervision(ctx)
	}
	if err == nil {
		d.Description, err = ReadDescription(d.Root, d.Schema.Types[d.Target])
	}
	if err == nil && !options.SkipEdges {
		err = d.openEdges(ctx)
	}
	if err == nil {
		d.Digests, err = inventory.digests(d.Labels)
	}
	err = cmp.Or(inventory.Files.CheckNames(), err) // a replacement may be what caused the error
	if err != nil {
		inventory.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dataset) openEdges(ctx context.Context) (err error) {
	if !d.IsDated(d.Target) {
		d.Edges, err = d.topology(ctx)
		return err
	}
	if d.Timeline, err = d.SortByTime(ctx, d.Target); err != nil {
		return err
	}
	for _, relation := range d.Timeline.Relations {
		d.Edges = append(d.Edges, relation.CSC)
	}
	return nil
}
