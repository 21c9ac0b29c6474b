package partition

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// defaultParts is the reference's.
const defaultParts = 2

// Job says where parts come from and go to, and what making them may use.
type Job struct {
	// Source names the data set. Its FeatureType is the precision of the parts; 0 keeps the stored one.
	Source dataset.Options
	// The parts are in Folder(Destination, Source.Name).
	Destination string
	// Memory is in bytes.
	Memory   int
	Progress io.Writer
	// Team is nil for a process that works alone.
	Team *Team
}

// Plan says how nodes are given to parts.
type Plan struct {
	// Parts is 0 for the assignment's number, or else one for each process of a team, or else the default.
	Parts  int
	Method Method
	Seed   int64
	// Assignment is the folder that the method of that name reads.
	Assignment   string
	WithFeatures bool
}

// writer fills a folder.
type writer struct {
	Job
	*folder
	source *dataset.Inventory
	files  mapped
	// owned has the owners of each node type, and rows the number of its nodes in each part.
	owned []ownerMap
	rows  [][]int

	// A new partitioning grows in work, within final. Scratch is this process's own.
	final, work, scratch string
	// keeper is the process that writes this folder's common files; see findKeeper.
	keeper int
	// overMPI says that every process runs a dgpart; see sharesMPI.
	overMPI bool
}

func (w *writer) isKeeper() bool { return w.keeper == w.Team.Process }

// Write partitions a data set. A new partitioning is made in a hidden folder, and replaces the old
// one only when it is whole. Whatever an earlier call with the same plan and sources finished is kept.
// Every process of a team calls it, and no folder is published before all parts are written.
func Write(ctx context.Context, job Job, plan Plan) (Summary, error) {
	job.Team = cmp.Or(job.Team, &Team{Line: alone{}, Processes: 1})
	if err := plan.settle(job.Team); err != nil {
		return Summary{}, err
	}
	if err := manifest.Refresh(ctx, dataset.Folder(job.Source.Path, job.Source.Name), job.Progress, manifest.Every); err != nil {
		return Summary{}, err
	}
	source, err := dataset.Inspect(job.Source)
	if err != nil {
		return Summary{}, err
	}
	defer source.Close()
	w := &writer{Job: job, source: source, final: Folder(job.Destination, job.Source.Name)}
	defer w.files.close()
	if isGLT(w.final) {
		return Summary{}, fmt.Errorf("%s holds GLT's partitions, which train reads as they are; remove them, or choose another --dst_path",
			w.final)
	}
	supervision, err := source.Supervision(ctx)
	if err == nil {
		err = checkFits(source, supervision)
	}
	if err != nil {
		return Summary{}, err
	}
	if w.keeper, err = job.Team.findKeeper(ctx, w.final); err != nil {
		return Summary{}, err
	}
	const command = "partition"
	w.work = stage.WorkFolder(w.final, command)
	w.scratch = filepath.Join(w.work, fmt.Sprint("scratch", job.Team.Process))
	if w.isKeeper() {
		locked, err := stage.Open(ctx, command, job.Destination, filepath.Base(w.final), job.Progress)
		if err != nil {
			return Summary{}, err
		}
		defer locked.Close()
	}
	if err := w.writeCommonFiles(ctx, plan, supervision); err != nil {
		return Summary{}, err
	}
	debug.FreeOSMemory() // the seeds make room for the edges
	summary, err := w.writeParts(ctx, plan)
	if err := cmp.Or(source.Files.CheckNames(), err); err != nil || !w.isKeeper() {
		return summary, err
	}
	if w.root != w.final {
		if err := publish(w.root, w.final); err != nil {
			return Summary{}, err
		}
	}
	return summary, cmp.Or(os.RemoveAll(w.work), refreshParts(ctx, w.final, w.Team.ownParts(w.parts()), job.Progress))
}

// writeCommonFiles has each folder's keeper write the owners and the seeds, and the other processes open them.
func (w *writer) writeCommonFiles(ctx context.Context, plan Plan, supervision dataset.Supervision) error {
	if err := w.settleOwners(ctx, plan); err != nil {
		return err
	}
	if w.isKeeper() {
		if err := w.writeSupervision(supervision); err != nil {
			return err
		}
	}
	inPlace, err := fromEach(ctx, w.Team, "to write the owners and the seeds", w.isKeeper() && w.root == w.final)
	if err != nil {
		return err
	}
	if !w.isKeeper() {
		root := w.work
		if inPlace[w.keeper] {
			root = w.final
		}
		if w.folder, err = readFolder(root); err != nil {
			return err
		}
		if err := w.countRows(ctx); err != nil {
			return err
		}
	}
	seeds, err := w.check(seedsPiece)
	if err != nil {
		return err
	}
	return w.Team.agree(ctx, "to read the owners", "owners, labels or seeds", digest(seeds.Files, w.Details.Identity))
}

// writeParts writes this process's parts, and returns once all processes have written theirs.
func (w *writer) writeParts(ctx context.Context, plan Plan) (Summary, error) {
	parts := w.Team.ownParts(w.parts())
	own, err := w.writeGraph(ctx, parts)
	if err == nil && plan.WithFeatures {
		err = w.writeFeatures(ctx, parts)
	}
	if err != nil {
		return Summary{}, err
	}
	all, err := fromEach(ctx, w.Team, "to write its parts", own)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Folder: w.final, Method: plan.Method}
	for part := range w.parts() {
		summary.Parts = append(summary.Parts, all[part%len(all)][part/len(all)])
	}
	return summary, nil
}

// needsScotch leaves out a single part, which any method gives alike.
func (p *Plan) needsScotch() bool { return p.Method == Scotch && p.Parts > 1 }

// settle finds the number of parts, and whatever would stop the method.
func (p *Plan) settle(team *Team) error {
	stated := 0
	if p.Method == Assignment {
		var err error
		if stated, err = assignedParts(p.Assignment); err != nil {
			return err
		}
		if p.Parts != 0 && stated != 0 && p.Parts != stated {
			return fmt.Errorf("--num_partitions is %d, but %s says %d; leave the flag out",
				p.Parts, filepath.Join(p.Assignment, assignmentMeta), stated)
		}
		if p.Parts == 0 && stated == 0 {
			return fmt.Errorf("--assignment %s has no %s; give the right folder, or --num_partitions", p.Assignment, assignmentMeta)
		}
		p.Seed = 0
	}
	p.Parts = cmp.Or(p.Parts, stated, max(team.Processes, defaultParts))
	if p.Method == Scotch {
		_, err := findDgpart("dgpart")
		return err
	}
	return nil
}

// writeSupervision stores the labels, the seeds and the names, unless they are up to date.
func (w *writer) writeSupervision(s dataset.Supervision) error {
	target := w.schema.Types[s.Target]
	names := []string{filepath.Join(target.Name, filepath.Base(s.Labels.Path))}
	for _, stem := range []string{dataset.TrainSeeds, dataset.ValidationSeeds, dataset.TestSeeds} {
		names = append(names, dataset.SeedFiles(w.source.Root, stem)...)
	}
	described := slices.DeleteFunc(dataset.DescriptionFiles(target.Name), func(name string) bool {
		return !atomicfile.Exists(filepath.Join(w.source.Root, name))
	})
	sources, err := manifest.Identify(w.source.Root, append(names, described...)...)
	if err != nil {
		return err
	}
	details := pieceDetails{Identity: w.Details.Identity, Target: target.Name, Classes: s.Classes}
	if m, err := w.check(seedsPiece); err == nil && m.Details == details && digest(m.Sources) == digest(sources) {
		return nil
	}
	if err := writeLabels(w.path(seedsPiece.files[0]), s.Labels, target.Count); err != nil {
		return err
	}
	p := seedsPiece
	p.files = slices.Concat(p.files, []string{testSeedsFile})
	for i, seeds := range [][]int32{s.Train, s.Validation, s.Test} {
		if err := npy.Save(w.path(p.files[1+i]), dtype.Int32, seeds); err != nil {
			return err
		}
	}
	for _, name := range dataset.DescriptionFiles(target.Name) {
		copied := filepath.Join(seedsFolder, name)
		if slices.Contains(described, name) {
			p.files, err = append(p.files, copied), atomicfile.Copy(w.path(copied), filepath.Join(w.source.Root, name))
		} else {
			err = os.RemoveAll(w.path(copied))
		}
		if err != nil {
			return err
		}
	}
	return w.seal(p, details, sources)
}

func writeLabels(path string, labels dataset.Labels, nodes int) error {
	file, err := npy.Create(path, dtype.Int32, nodes)
	if err != nil {
		return err
	}
	defer file.Discard()
	block := make([]int32, min(nodes, 1<<16))
	for first := 0; first < nodes; first += len(block) {
		classes := block[:min(len(block), nodes-first)]
		for i := range classes {
			classes[i] = labels.Of(int32(first + i))
		}
		if _, err := file.Write(hostmem.As[byte](classes)); err != nil {
			return err
		}
	}
	return file.Commit()
}

// ourEntries matches what a folder of ours holds beside its manifest. Anything else there is the user's.
var ourEntries = regexp.MustCompile(`^(owners|seeds|part[0-9]+)$`)

// publish replaces the parts in final with those in work. The old manifest goes first, and the new one comes last.
func publish(work, final string) error {
	// Removing terabytes takes time, so the old parts only step aside for now.
	replaced, err := os.MkdirTemp(work, "replaced")
	if err != nil {
		return err
	}
	step := func(from, to, name string) atomicfile.Step {
		return atomicfile.Step{From: filepath.Join(from, name), To: filepath.Join(to, name)}
	}
	steps := []atomicfile.Step{step(final, replaced, manifest.Name)}
	for _, move := range [][2]string{{final, replaced}, {work, final}} {
		entries, err := os.ReadDir(move[0])
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if ourEntries.MatchString(entry.Name()) {
				steps = append(steps, step(move[0], move[1], entry.Name()))
			}
		}
	}
	return atomicfile.Move(append(steps, step(work, final, manifest.Name))...)
}
