package data_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/testkit"
)

func partitionOptions(source, destination string, parts int) data.PartitionOptions {
	return data.PartitionOptions{SrcPath: source, DstPath: destination, DatasetSize: "mini", NumPartitions: parts, RandomSeed: 42}
}

func openPart(t *testing.T, path string, index int) error {
	part, err := partition.Open(t.Context(), openMini(path), index)
	if err == nil {
		part.Close()
	}
	return err
}

// copyTo links the named entries of the partitions into a new --path, as on another machine.
func copyTo(t *testing.T, from string, entries ...string) string {
	path := t.TempDir()
	testkit.Check(t, os.Mkdir(partition.Folder(path, "mini"), 0o777))
	for _, entry := range entries {
		testkit.Check(t, os.Symlink(filepath.Join(partition.Folder(from, "mini"), entry), filepath.Join(partition.Folder(path, "mini"), entry)))
	}
	return path
}

// requireUnion requires that the parts, each opened with no sight of the others, hold every edge and
// row of the golden graph exactly once. It returns the edges that cross parts.
func (r referenceOutput) requireUnion(path string, count int, precision dtype.Type) (cut int) {
	r.Helper()
	var parts []*partition.Part
	for index := range count {
		part, err := partition.Open(r.Context(), openMini(copyTo(r.T, path, "manifest.json", "owners", "seeds", fmt.Sprint("part", index))), index)
		testkit.Check(r.T, err)
		defer part.Close()
		if parts = append(parts, part); part.Parts != count || part.Identity != parts[0].Identity {
			r.Fatalf("part %d of %d is %s, and the first %s", index, part.Parts, part.Identity, parts[0].Identity)
		}
		r.requireSupervision(part.Supervision)
	}
	schema, edges := parts[0].Schema, 0
	for relation, ends := range schema.Relations {
		for node, want := range r.lists(schema, relation) {
			part := parts[parts[0].Books[ends.Dst].Owner(int32(node))]
			from, to := part.Edges[relation].Edges(part.Books[ends.Dst].Row(int32(node)))
			if got := part.Edges[relation].Sources[from:to]; !slices.Equal(got, want) {
				r.Fatalf("%s, node %d: %v, want %v", schema.RelationName(relation, "__"), node, got, want)
			}
			cut += len(slices.DeleteFunc(want, func(source int32) bool { return part.Books[ends.Src].Owner(source) == part.Index }))
		}
		for _, part := range parts {
			edges += part.Edges[relation].EdgeCount()
		}
	}
	if edges != goldenEdges {
		r.Fatalf("the parts hold %d edges", edges)
	}
	for t := range schema.Types {
		r.requireRows(parts, t, precision)
	}
	return cut
}

func (r referenceOutput) requireSupervision(s dataset.Supervision) {
	for name, seeds := range map[string][]int32{"train_idx.pt": s.Train, "val_idx.pt": s.Validation} {
		want := r.open(name)
		for i, seed := range seeds {
			if len(seeds) != want.Len() || int64(seed) != want.Int64(i) {
				r.Fatalf("the seeds differ from %s", name)
			}
		}
	}
	_, labels := readNumbers(r.T, r.root, "paper/node_label.npy")
	for id, label := range labels {
		if s.Labels.Of(int32(id)) != int32(label) || s.Classes != 7 {
			r.Fatalf("paper %d has class %d of %d, want %v of 7", id, s.Labels.Of(int32(id)), s.Classes, label)
		}
	}
}

func (r referenceOutput) requireRows(parts []*partition.Part, nodeType int, precision dtype.Type) {
	name := parts[0].Schema.Types[nodeType].Name
	shape, want := readNumbers(r.T, testkit.Golden("mini", "processed"), name+"/node_feat.npy")
	if precision == dtype.Float16 {
		r.open(name, "node_feat_fp16.pt").ReadFloat32(want, 0)
	}
	rows, got := 0, make([]float32, shape[1])
	for _, part := range parts {
		table := part.Features[nodeType][0]
		if rows += table.Shape[0]; table.Type != precision || table.Scale != parts[0].Features[nodeType][0].Scale {
			r.Fatalf("%s holds %v with the scale %v", table.Path, table.Type, table.Scale)
		}
		for row, id := range part.Books[nodeType].Owned() {
			table.ReadFloat32(got, int(row))
			if !slices.EqualFunc(got, want[int(id)*shape[1]:][:shape[1]], func(a, b float32) bool {
				return a == b || precision == dtype.Float8 && math.Abs(float64(a-b)) <= math.Abs(float64(b))/16+float64(table.Scale)/1000
			}) {
				r.Fatalf("%s %d differs", name, id)
			}
		}
	}
	if rows != shape[0] {
		r.Fatalf("the parts hold %d rows of %s", rows, name)
	}
}

func reportedCut(t *testing.T, summary string) int {
	t.Helper()
	found := regexp.MustCompile(`all +264 +4,198 +([0-9,]+)\n`).FindStringSubmatch(summary)
	if found == nil {
		t.Fatalf("the summary has no totals:\n%s", summary)
	}
	cut, _ := strconv.Atoi(strings.ReplaceAll(found[1], ",", ""))
	return cut
}

func TestTheUnionOfOurPartsIsTheGraph(t *testing.T) {
	t.Parallel()
	reference := newReferenceOutput(t)
	// Five parts are more than some types have nodes. The reference's output has no edge_index.npy.
	for _, c := range []struct {
		source, asked string
		parts         int
		stored        dtype.Type
	}{
		{testkit.Golden(), "", 1, dtype.Float32}, {testkit.Golden(), "fp16", 2, dtype.Float16}, {testkit.Golden(), "fp8", 5, dtype.Float8},
		{filepath.Join(reference.root, "..", ".."), "", 3, dtype.Float16},
	} {
		var summary strings.Builder
		o := partitionOptions(c.source, t.TempDir(), c.parts)
		o.FeatureDType, o.Output = c.asked, &summary
		testkit.Check(t, data.Partition(t.Context(), o))
		if cut := reference.requireUnion(o.DstPath, c.parts, c.stored); cut != reportedCut(t, summary.String()) || strings.Contains(summary.String(), "open") {
			t.Errorf("%d edges are cut, but:\n%s", cut, &summary)
		}
		requireNothingHidden(t, o.DstPath)
	}
}

func TestTwoStagesGiveWhatOneDoes(t *testing.T) {
	t.Parallel()
	one, two := partitionOptions(testkit.Golden(), t.TempDir(), 3), partitionOptions(testkit.Golden(), t.TempDir(), 3)
	one.FeatureDType, two.WithoutFeatures, two.Threads, two.MemoryLimit = "fp8", true, 1, 1e6
	testkit.Check(t, data.Partition(t.Context(), one))
	testkit.Check(t, data.Partition(t.Context(), two))
	failWith(t, openPart(t, two.DstPath, 1), "has no features", "rgat build-partition-feature", "--partition_idx 1")

	onlyFeatures := testkit.CopyGolden(t)
	removeAll(t, dataset.Folder(onlyFeatures, "mini")+"/*_*")
	var machines errgroup.Group
	for index := range 3 {
		o := data.BuildPartitionFeatureOptions{SrcPath: onlyFeatures, DatasetSize: "mini", PartitionIdx: index, FeatureDType: "fp8"}
		o.DstPath = copyTo(t, two.DstPath, "manifest.json", "owners", fmt.Sprint("part", index))
		machines.Go(func() error { return data.BuildPartitionFeature(t.Context(), o) })
	}
	testkit.Check(t, machines.Wait())
	if !maps.Equal(digests(t, one.DstPath), digests(t, two.DstPath)) {
		t.Error("the files differ")
	}

	o := data.BuildPartitionFeatureOptions{SrcPath: onlyFeatures, DstPath: two.DstPath, DatasetSize: "mini", PartitionIdx: 3}
	failWith(t, data.BuildPartitionFeature(t.Context(), o), "no part 3", "3 parts")
	setFeature(t, onlyFeatures, "author", 5, 1)
	o.PartitionIdx = 0
	failWith(t, data.BuildPartitionFeature(t.Context(), o), "was not made from", "author/node_feat.npy")
	o.DstPath = t.TempDir()
	failWith(t, data.BuildPartitionFeature(t.Context(), o), "no finished partitions", "rgat partition")
}

func TestPartitionByAnAssignment(t *testing.T) {
	t.Parallel()
	var summary strings.Builder
	o := partitionOptions(testkit.Golden(), t.TempDir(), 0)
	o.Assignment, o.Output = filepath.Join(testkit.Fixture(t, "chunked"), "assignment"), &summary
	testkit.Check(t, data.Partition(t.Context(), o))
	newReferenceOutput(t).requireUnion(o.DstPath, 2, dtype.Float32)
	part, err := partition.Open(t.Context(), openMini(o.DstPath), 0)
	testkit.Check(t, err)
	defer part.Close()
	for i, nodeType := range part.Schema.Types {
		text, err := os.ReadFile(filepath.Join(o.Assignment, nodeType.Name+".txt"))
		testkit.Check(t, err)
		for id, owner := range strings.Fields(string(text)) {
			if owner != strconv.Itoa(part.Books[i].Owner(int32(id))) {
				t.Fatalf("%s %d is not in part %s", nodeType.Name, id, owner)
			}
		}
	}
	if part.Method.Closed() || !strings.Contains(summary.String(), "outside the closed") {
		t.Errorf("an assignment passes for closed:\n%s", &summary)
	}

	o.NumPartitions = 3
	failWith(t, data.Partition(t.Context(), o), "--num_partitions is 3", "says 2")
	o.NumPartitions = 2
	testkit.Check(t, os.WriteFile(filepath.Join(o.Assignment, "fos.txt"), []byte("0\r\n1\r\n"), 0o666))
	failWith(t, data.Partition(t.Context(), o), "fos.txt has 2 numbers, but there are 12 nodes")
	removeAll(t, filepath.Join(o.Assignment, "fos.txt"))
	failWith(t, data.Partition(t.Context(), o), "--assignment", "fos.txt")
	testkit.Check(t, openPart(t, o.DstPath, 1))
}

func TestMETISCutsFewerEdgesThanChance(t *testing.T) {
	program, err := exec.LookPath("gpmetis")
	if err != nil {
		t.Skip("gpmetis is not installed")
	}
	// The real program, with its report kept.
	folder := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec %q \"$@\" > %q\n", program, filepath.Join(folder, "report"))
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "gpmetis"), []byte(script), 0o777))
	t.Setenv("PATH", folder+string(os.PathListSeparator)+os.Getenv("PATH"))

	var summary strings.Builder
	o := partitionOptions(testkit.Golden(), t.TempDir(), 3)
	o.Method, o.Output = "METIS", &summary
	testkit.Check(t, data.Partition(t.Context(), o))
	cut := newReferenceOutput(t).requireUnion(o.DstPath, 3, dtype.Float32)
	report, _ := os.ReadFile(filepath.Join(folder, "report"))
	if cut > goldenEdges/2 || !strings.Contains(string(report), fmt.Sprintf("Edgecut: %d,", cut)) || !strings.Contains(summary.String(), "outside the closed") {
		t.Errorf("%d edges are cut:\n%s\n%s", cut, &summary, report)
	}
}

func TestMETISThatIsMissingOrFailsIsNamed(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	o := partitionOptions(testkit.Golden(), t.TempDir(), 2)
	o.Method = "metis"
	failWith(t, data.Partition(t.Context(), o), "apt-get install metis")
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "gpmetis"), []byte("#!/bin/sh\necho '***Memory allocation failed'\n"), 0o777))
	failWith(t, data.Partition(t.Context(), o), "gpmetis failed", "Memory allocation failed")
	if partition.Exists(o.DstPath, "mini") {
		t.Error("a failed run left partitions")
	}
}

func someTrainingSeeds(t *testing.T) []int32 {
	d := testkit.Must(dataset.Open(t.Context(), dataset.Options{Path: testkit.Golden(), Name: "mini", SkipEdges: true}))
	defer d.Close()
	return d.Train[:3]
}

func TestStalePartsAreRefusedWithTheCommandThatRebuildsThem(t *testing.T) {
	t.Parallel()
	path := testkit.CopyGolden(t)
	o := partitionOptions(path, path, 2)
	testkit.Check(t, data.Partition(t.Context(), o))
	commits := watchCommits(t, partition.Folder(path, "mini"))
	rebuild := func(files int64, cause ...string) {
		t.Helper()
		failWith(t, openPart(t, path, 1), append(cause, "rgat partition --src_path "+path, "--num_partitions 2 --method random --random_seed=42")...)
		commits.Store(0)
		testkit.Check(t, data.Partition(t.Context(), o))
		testkit.Check(t, openPart(t, path, 1))
		if commits.Load() != files {
			t.Errorf("%s: wrote %d files, want %d", cause[0], commits.Load(), files)
		}
	}
	testkit.Check(t, os.Truncate(partition.Folder(path, "mini")+"/part1/graph/paper__cites__paper/indices.npy", 300))
	rebuild(2, "indices.npy is cut short")
	testkit.Check(t, npy.Save(dataset.Folder(path, "mini")+"/train_idx.npy", dtype.Int32, someTrainingSeeds(t)))
	rebuild(4, "train_idx.npy has changed")
	setFeature(t, path, "fos", 0, 1)
	rebuild(6+4+2*(26+6), "fos/node_feat.npy has changed")

	other := partitionOptions(path, t.TempDir(), 2)
	other.RandomSeed = 1
	testkit.Check(t, data.Partition(t.Context(), other))
	mixed := copyTo(t, path, "manifest.json", "owners", "seeds")
	failWith(t, openPart(t, mixed, 1), "part1 is missing")
	failWith(t, openPart(t, mixed, 2), "no part 2")
	testkit.Check(t, os.Symlink(partition.Folder(other.DstPath, "mini")+"/part1", partition.Folder(mixed, "mini")+"/part1"))
	failWith(t, openPart(t, mixed, 1), "another partitioning")
	testkit.Check(t, os.Symlink(partition.Folder(path, "mini")+"/part1", partition.Folder(mixed, "mini")+"/part0"))
	failWith(t, openPart(t, mixed, 0), "cannot be renamed")

	_, err := partition.Open(t.Context(), dataset.Options{Path: path, Name: "mini"}, 0)
	failWith(t, err, "another --add_reverse", "--add_reverse=0")
	_, err = partition.Open(t.Context(), dataset.Options{Path: path, Name: "mini", AddReverse: true, Target: "author"}, 0)
	failWith(t, err, "labels for --target_type paper", "--target_type author")
	setFeature(t, path, "fos", 0, 2)
	failWith(t, openPart(t, other.DstPath, 0), "out of date", "--src_path "+path)
}

func TestPartsHoldTheLabellingThatTheyWereMadeFor(t *testing.T) {
	t.Parallel()
	source := generateOptions(t, 50)
	source.NumClasses = dataset.FewClasses
	generated(t, source)
	testkit.Check(t, data.Partition(t.Context(), data.PartitionOptions{SrcPath: source.Path, DstPath: source.Path, DatasetSize: source.DatasetSize, NumPartitions: 1}))
	_, err := partition.Open(t.Context(), dataset.Options{Path: source.Path, Name: source.DatasetSize, AddReverse: true, Classes: dataset.ManyClasses}, 0)
	failWith(t, err, "--num_classes 19", "--num_classes 2983")
}

func TestPartitionLeavesGLTsFoldersAlone(t *testing.T) {
	theirs := filepath.Join(testkit.Fixture(t, "reference"), "coo")
	before := digests(t, theirs)
	failWith(t, data.Partition(t.Context(), partitionOptions(testkit.Golden(), theirs, 2)), "GLT's partitions", "--dst_path")
	failWith(t, data.BuildPartitionFeature(t.Context(), data.BuildPartitionFeatureOptions{SrcPath: testkit.Golden(), DstPath: theirs, DatasetSize: "mini"}), "GLT's")
	if !maps.Equal(before, digests(t, theirs)) {
		t.Error("the folder changed")
	}
}

// threeParts makes the older partitions that a test then replaces with two.
func threeParts(t *testing.T) string {
	o := partitionOptions(testkit.Golden(), t.TempDir(), 3)
	testkit.Check(t, data.Partition(t.Context(), o))
	return o.DstPath
}

func TestPartitionOnAFailingDiskKeepsTheOlderParts(t *testing.T) {
	t.Parallel()
	path := threeParts(t)
	faulttest.Sweep(t, path, func() error { return data.Partition(t.Context(), partitionOptions(testkit.Golden(), path, 2)) }, func() {
		testkit.Check(t, openPart(t, path, 2))
	})
	newReferenceOutput(t).requireUnion(path, 2, dtype.Float32)
	requireNothingHidden(t, path)
}

func TestBuildPartitionFeatureOnAFailingDisk(t *testing.T) {
	t.Parallel()
	o := partitionOptions(testkit.Golden(), t.TempDir(), 1)
	o.WithoutFeatures = true
	testkit.Check(t, data.Partition(t.Context(), o))
	faulttest.Sweep(t, o.DstPath, func() error {
		return data.BuildPartitionFeature(t.Context(), data.BuildPartitionFeatureOptions{SrcPath: o.SrcPath, DstPath: o.DstPath, DatasetSize: "mini"})
	}, nil)
	newReferenceOutput(t).requireUnion(o.DstPath, 1, dtype.Float32)
}

func TestPartitionKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	path := killUntilDone(t, 97, func() string { return threeParts(t) }, func(path string) error {
		return data.Partition(t.Context(), partitionOptions(testkit.Golden(), path, 2))
	}, func(path string) { testkit.Check(t, openPart(t, path, 2)) })
	newReferenceOutput(t).requireUnion(path, 2, dtype.Float32)
	requireNothingHidden(t, path)
	if _, err := os.Stat(partition.Folder(path, "mini") + "/part2"); err == nil {
		t.Error("an older part is left")
	}
}

// The new parts take the place of the old by several renames, which no one call can make at once.
func TestPartitionStoppedAtEachRenameOfItsLastStep(t *testing.T) {
	t.Parallel()
	reference := newReferenceOutput(t)
	const renames = 6 + 4 // a manifest, owners, seeds and the parts: three that go, and one that comes
	for stopAt := range renames {
		path := threeParts(t)
		job := func() error { return data.Partition(t.Context(), partitionOptions(testkit.Golden(), path, 1)) }
		atRename := func(stop func() error) (remove func()) {
			moves := 0
			return atomicfile.Inject(path, func(operation, _ string) error {
				if operation != "move" {
					return nil
				}
				if moves++; moves == stopAt+1 {
					return stop()
				}
				return nil
			})
		}

		atRename(func() error { return syscall.ENOSPC })
		failWith(t, job(), "no space left")
		testkit.Check(t, openPart(t, path, 2))

		// Like a kill, Goexit leaves the renames as they stand.
		remove := atRename(func() error { runtime.Goexit(); return nil })
		var killed sync.WaitGroup
		killed.Go(func() { t.Errorf("the job was not stopped: %v", job()) })
		killed.Wait()
		if remove(); stopAt > 0 {
			failWith(t, openPart(t, path, 0), "no finished partitions")
		}
		testkit.Check(t, job())
		reference.requireUnion(path, 1, dtype.Float32)
		requireNothingHidden(t, path)
	}
}

func TestMETISsInputOnAFailingDisk(t *testing.T) {
	folder := t.TempDir()
	const standIn = "#!/bin/sh\nyes 0 | head -n 264 > graph.part.2\n"
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "gpmetis"), []byte(standIn), 0o777))
	t.Setenv("PATH", folder+string(os.PathListSeparator)+os.Getenv("PATH"))
	o := partitionOptions(testkit.Golden(), t.TempDir(), 2)
	o.Method, o.WithoutFeatures = "metis", true
	faulttest.Sweep(t, filepath.Join(partition.Folder(o.DstPath, "mini"), ".unfinished-partition", "metis"), func() error { return data.Partition(t.Context(), o) }, nil)
}

func TestPartitionRefusesWrongCalls(t *testing.T) {
	for i, o := range []data.PartitionOptions{
		{NumPartitions: -1}, {NumPartitions: 1 << 20}, {Method: "best"}, {Method: "metis", Assignment: "."}, {FeatureDType: "fp64"}, {NumClasses: -1},
	} {
		if err := data.Partition(t.Context(), o); !usage.Is(err) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestPartsHoldTheWholeGraphsLoopsDirectionsAndDigests(t *testing.T) {
	t.Parallel()
	path := testkit.CopyGolden(t)
	citations := []int64{0, 5, 5, 9, 9, 0, 3, 3}
	testkit.Check(t, npy.Save(dataset.Folder(path, "mini")+"/paper__cites__paper/edge_index.npy", dtype.Int64, citations, 4, 2))
	testkit.Check(t, data.Partition(t.Context(), partitionOptions(path, path, 2)))
	for _, directed := range []bool{false, true} {
		o := dataset.Options{Path: path, Name: "mini", AddReverse: true, AllLoops: true, Directed: directed}
		whole, part := testkit.Must(dataset.Open(t.Context(), o)), testkit.Must(partition.Open(t.Context(), o, 1))
		defer whole.Close()
		defer part.Close()
		if !reflect.DeepEqual(part.Schema, whole.Schema) || !reflect.DeepEqual(part.Digests, whole.Digests) {
			t.Fatalf("the part has %v and %v, and the whole %v and %v", part.Schema, part.Digests, whole.Schema, whole.Digests)
		}
		for r, relation := range whole.Schema.Relations {
			for row, id := range part.Books[relation.Dst].Owned() {
				from, to := part.Edges[r].Edges(row)
				wholeFrom, wholeTo := whole.Edges[r].Edges(id)
				if got, want := part.Edges[r].Sources[from:to], whole.Edges[r].Sources[wholeFrom:wholeTo]; !slices.Equal(got, want) {
					t.Fatalf("%s, node %d: got %v, want %v", relation.Name, id, got, want)
				}
			}
		}
	}
}
