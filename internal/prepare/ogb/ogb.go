// Package ogb describes one of the Open Graph Benchmark's node-classification data sets, as it is downloaded,
// for the importer. It has one node type or many, in gzipped CSV or in .npz archives.
package ogb

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/importer"
)

// OGB gives no names to the one type and the one relation of a graph.
const onlyType, onlyRelation = "node", "to"

// forms are told apart by a file in raw/, as OGB's own package does.
var forms = []struct {
	file string
	read func(*reader, context.Context) error
}{
	{"data.npz", (*reader).binaryOneType},
	{"edge_index_dict.npz", (*reader).binaryManyTypes},
	{"edge.csv.gz", (*reader).textOneType},
	{"triplet-type-list.csv.gz", (*reader).textManyTypes},
}

// Holds reports whether a folder is such a data set.
func Holds(folder string) bool { return formOf(folder) != nil }

func formOf(folder string) func(*reader, context.Context) error {
	for _, form := range forms {
		if atomicfile.Exists(filepath.Join(folder, "raw", form.file)) {
			return form.read
		}
	}
	return nil
}

// Describe sets the job's graph, and what fills missing features if the job leaves that open. Split names a folder in
// split/, and may be empty if there is only one. Scratch gets the unpacked arrays, and must outlast the job.
func Describe(ctx context.Context, job *importer.Job, folder, split, scratch string) error {
	r := &reader{job: job, folder: folder, scratch: scratch, origins: map[string]string{}}
	if err := os.MkdirAll(scratch, 0o777); err != nil {
		return err
	}
	if err := formOf(folder)(r, ctx); err != nil {
		return err
	}
	if err := r.checkLabels(ctx); err != nil {
		return err
	}
	if err := r.findSplit(split); err != nil {
		return err
	}
	r.nameUnread()
	r.chooseMissingFeatures()
	job.Graph = &r.graph
	return nil
}

type reader struct {
	job             *importer.Job
	folder, scratch string
	graph           importer.Graph
	// used has the paths of the files that are read, and unread the members of archives that are not.
	used, unread []string
	scratchFiles int
	// origins names the member of an archive that each scratch file holds.
	origins map[string]string
	// nodeCounts is the file that counts the nodes.
	nodeCounts string
}

// raw returns the path of a file that is about to be read.
func (r *reader) raw(names ...string) string {
	path := filepath.Join(r.folder, "raw", filepath.Join(names...))
	r.used = append(r.used, path)
	return path
}

func (r *reader) newScratchFile(name string) string {
	r.scratchFiles++
	return filepath.Join(r.scratch, fmt.Sprintf("%d-%s.npy", r.scratchFiles, name))
}

func (r *reader) addType(name string, count int64) error {
	if err := graph.CheckName(name); err != nil {
		return err
	}
	if count > graph.MaxNodes || r.typeIndex(name) >= 0 || len(r.graph.Types) == 2*dataset.MaxRelations {
		return fmt.Errorf("%s: the node type %s is listed twice, is one too many, or has more than %d nodes",
			r.folder, name, graph.MaxNodes)
	}
	r.graph.Types = append(r.graph.Types, importer.SourceType{Name: name, Count: int(count), Data: map[string]importer.Matrix{}})
	return nil
}

func (r *reader) typeIndex(name string) int {
	return slices.IndexFunc(r.graph.Types, func(t importer.SourceType) bool { return t.Name == name })
}

// checkTriplet comes before its names go into a path.
func (r *reader) checkTriplet(names []string) error {
	if len(names) != 3 || r.typeIndex(names[0]) < 0 || r.typeIndex(names[2]) < 0 {
		return fmt.Errorf("%s: the relation %.80q does not join two of its node types", r.folder, names)
	}
	if len(r.graph.Relations) == dataset.MaxRelations {
		return fmt.Errorf("%s has more than %d relations, which is the limit", r.folder, dataset.MaxRelations)
	}
	return graph.CheckName(names[1])
}

func (r *reader) addRelation(names []string, path string, count int64, countedIn string) {
	edges := r.chunksOf("the edges of "+strings.Join(names, " "), path, int(count), countedIn)
	edges.AreEdges = true
	r.graph.Relations = append(r.graph.Relations,
		importer.SourceRelation{Name: names[1], Src: r.typeIndex(names[0]), Dst: r.typeIndex(names[2]), Edges: edges})
}

// addData does nothing without a file.
func (r *reader) addData(t importer.SourceType, key, path string) {
	if path != "" && atomicfile.Exists(path) {
		t.Data[key] = r.chunksOf(fmt.Sprintf("the %s of %s", key, t.Name), path, t.Count, r.nodeCounts)
	}
}

func (r *reader) chunksOf(name, path string, rows int, countedIn string) importer.Matrix {
	chunks := importer.Matrix{Name: name, Format: table.NumPy, Files: []string{path}, Rows: rows, CountedIn: countedIn, Origin: r.origins[path]}
	if filepath.Ext(path) != ".npy" {
		chunks.Format, chunks.Delimiter = table.CSV, ","
	}
	return chunks
}

// checkLabels refuses the data sets of OGB's other tasks, and a count of nodes that the labels do not bear out.
func (r *reader) checkLabels(ctx context.Context) error {
	found := false
	for _, t := range r.graph.Types {
		labels, isLabelled := t.Data[importer.DefaultNames.Labels]
		if !isLabelled {
			continue
		}
		found = true
		err := r.job.CheckRows(ctx, labels, func(block table.Block) error {
			if block.Width() > 1 {
				return fmt.Errorf("%s has %d labels for each node, as ogbn-proteins has, and a model learns one class for each",
					r.folder, block.Width())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("%s has no node labels in raw/; of OGB's data sets, only those named ogbn- are for classifying nodes", r.folder)
	}
	return nil
}

func (r *reader) nameUnread() {
	raw := filepath.Join(r.folder, "raw")
	_ = fs.WalkDir(os.DirFS(raw), ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be listed was not needed
		if err == nil && !entry.IsDir() && !slices.Contains(r.used, filepath.Join(raw, name)) {
			r.unread = append(r.unread, name)
		}
		return nil
	})
	if len(r.unread) > 0 {
		r.job.Warn(fmt.Sprintf("left out of %s, as they are neither edges, node features nor labels: %.100q",
			raw, r.unread[:min(len(r.unread), 20)]))
	}
}

func (r *reader) chooseMissingFeatures() {
	var bare []string
	for _, t := range r.graph.Types {
		if _, has := t.Data[importer.DefaultNames.Features]; !has {
			bare = append(bare, t.Name)
		}
	}
	if r.job.MissingFeatures != "" || bare == nil {
		return
	}
	r.job.MissingFeatures = importer.Mean
	if len(bare) == len(r.graph.Types) {
		r.job.MissingFeatures = importer.Random
	}
	r.job.Warn(fmt.Sprintf("there are no features for %s; taking --missing_features %s", strings.Join(bare, ", "), r.job.MissingFeatures))
}

func notOneGraph(path string, counts int) error {
	return fmt.Errorf("%s describes %d graphs; only a data set of one graph, named ogbn-, can be imported", path, counts)
}
