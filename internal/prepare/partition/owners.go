package partition

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
)

// settleOwners leaves each keeper with the folder to fill: the final one or the work folder, if an earlier
// run of the same recipe left its owners there, and otherwise a new work folder.
func (w *writer) settleOwners(ctx context.Context, plan Plan) error {
	wanted, err := w.describe(ctx, plan)
	if err != nil {
		return err
	}
	if err := w.Team.agree(ctx, "to open the data set", "edges, features or an assignment", wanted.Details.Recipe); err != nil {
		return err
	}
	kept := w.isKeeper() && w.findOwners(ctx, wanted.Details)
	if err := context.Cause(ctx); err != nil { // which says nothing against the work folder
		return err
	}
	if plan.Method == Scotch {
		if kept, err = w.allKeepTheSame(ctx, kept); err != nil {
			return err
		}
	}
	if kept {
		return nil
	}
	w.folder = &folder{Manifest: wanted, root: w.work, schema: w.source.Schema}
	if w.isKeeper() {
		if err := os.RemoveAll(w.work); err != nil {
			return err
		}
	}
	if plan.needsScotch() {
		if err := w.Team.wait(ctx, "to empty its work folder"); err != nil {
			return err
		}
	}
	switch {
	case w.isKeeper():
		if err := w.writeOwners(ctx, plan); err != nil {
			return err
		}
		return w.countRows(ctx)
	case plan.needsScotch():
		return w.runScotch(ctx, plan, nil)
	default:
		return nil
	}
}

// findOwners takes the folder in which an earlier run left sound owners of the recipe, if there is one.
func (w *writer) findOwners(ctx context.Context, wanted folderDetails) bool {
	for _, root := range []string{w.final, w.work} {
		found, err := readFolder(root)
		if err != nil || found.Details.Recipe != wanted.Recipe || found.Details.Directed != wanted.Directed {
			continue
		}
		w.folder = found
		if w.countRows(ctx) == nil {
			return true
		}
	}
	return false
}

// allKeepTheSame tells whether every folder has the same owners already. Otherwise all must cut the graph
// again, as Scotch's result also depends on the number of processes.
func (w *writer) allKeepTheSame(ctx context.Context, kept bool) (bool, error) {
	var own []string
	if kept {
		own = []string{w.Details.Identity}
	} else if w.isKeeper() {
		own = []string{""}
	}
	all, err := fromEach(ctx, w.Team, "to look for earlier parts", own)
	identities := slices.Compact(slices.Concat(all...))
	return len(identities) == 1 && identities[0] != "", err
}

// CheckFits refuses a data set that partitions cannot hold, so that a process need not wait for its team first.
// It leaves other errors to Write, which tells them to the whole team.
func CheckFits(ctx context.Context, o dataset.Options) error {
	o.Warn, o.SkipSeeds = func(string) {}, true
	source, err := dataset.Inspect(o)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	defer source.Close()
	supervision, _ := source.Supervision(ctx)
	return checkFits(source, supervision)
}

func checkFits(source *dataset.Inventory, supervision dataset.Supervision) error {
	const message = "partitions cannot hold the %s; several nodes can train from the whole data set instead"
	if supervision.Labels.Kind != dataset.OneClass {
		return fmt.Errorf(message, "labels of a regression or a multi-label task")
	}
	for i, t := range source.Schema.Types {
		if t.Sparse {
			return fmt.Errorf(message, "sparse features of "+t.Name)
		}
		if source.IsDated(i) {
			return fmt.Errorf(message, "times of "+t.Name)
		}
	}
	return nil
}

// describe returns the manifest of a plan, but for what follows from the owners.
func (w *writer) describe(ctx context.Context, plan Plan) (m manifest.Manifest[folderDetails], err error) {
	m.Format, m.Version = folderFormat, formatVersion
	d := &m.Details
	d.Benchmark = new(dataset.IsBenchmark(w.Source.Path, w.Source.Name))
	if d.Direction, d.Directed, err = w.source.AddDirected(ctx); err != nil {
		return m, err
	}
	for _, t := range w.source.Schema.Types {
		d.Types = append(d.Types, storedType{t.Name, t.Count, t.Width})
	}
	for _, r := range w.source.Schema.Relations {
		d.Relations = append(d.Relations, storedRelation(r))
	}
	if m.Sources, err = manifest.Identify(w.source.Root, w.source.Sources()...); err != nil {
		return m, err
	}
	var assigned string
	if plan.Method == Assignment {
		if assigned, err = digestAssignment(plan.Assignment, w.source.Schema.Types); err != nil {
			return m, err
		}
		if d.Assignment, err = filepath.Abs(plan.Assignment); err != nil {
			return m, err
		}
	}
	d.Recipe = recipe{plan.Parts, plan.Method, plan.Seed, w.Source.AddReverse, digest(m.Sources, assigned)}
	if filepath.Clean(w.Source.Path) != filepath.Clean(w.Destination) {
		d.SourcePath, err = filepath.Abs(w.Source.Path)
	}
	return m, err
}

// writeOwners writes every type's owners, and then the folder's manifest.
func (w *writer) writeOwners(ctx context.Context, plan Plan) (err error) {
	var names []string
	var files []*npy.Writer
	for _, t := range w.schema.Types {
		file, err := npy.Create(w.path(ownersFile(t.Name)), ownerType(plan.Parts), t.Count)
		if err != nil {
			return err
		}
		defer file.Discard()
		names, files = append(names, ownersFile(t.Name)), append(files, file)
	}
	if err := w.assign(ctx, plan, files); err != nil {
		return err
	}
	for _, file := range files {
		if err := file.Commit(); err != nil {
			return err
		}
	}
	if w.Files, err = manifest.Identify(w.root, names...); err != nil {
		return err
	}
	r := w.Details.Recipe
	w.Details.Identity = digest(w.Files, r.Parts, r.Method, r.Seed, r.AddReverse, r.Inputs)
	return manifest.Write(w.path(manifest.Name), w.Manifest)
}

func (w *writer) assign(ctx context.Context, plan Plan, files []*npy.Writer) error {
	if plan.Method == METIS && plan.Parts > 1 { // gpmetis refuses one part, which any method gives alike
		return w.runMETIS(ctx, plan, files)
	}
	if plan.needsScotch() {
		return w.runScotch(ctx, plan, files)
	}
	for i, t := range w.schema.Types {
		var err error
		if plan.Method == Assignment {
			err = copyOwners(ctx, assignmentFile(plan.Assignment, t), plan.Parts, w.schema.Types[i:i+1], files[i:i+1])
		} else {
			err = writeRandomOwners(ctx, files[i], t.Count, plan.Parts, randomKey(plan.Seed, i), w.limits().Workers())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countRows maps the owners, and counts each part's nodes.
func (w *writer) countRows(ctx context.Context) (err error) {
	if w.owned, err = w.owners(&w.files); err != nil {
		return err
	}
	w.rows = make([][]int, len(w.owned))
	return parallel.Try(ctx, parallel.Threads(w.Source.Threads), len(w.owned), func(_, t int) error {
		rows := make([]int, w.parts())
		for id := range int32(w.owned[t].Len()) {
			owner := w.owned[t].Owner(id)
			if owner >= len(rows) {
				return fmt.Errorf("%s is damaged: node %d belongs to part %d", w.path(ownersFile(w.schema.Types[t].Name)), id, owner)
			}
			rows[owner]++
		}
		w.rows[t] = rows
		return nil
	})
}
