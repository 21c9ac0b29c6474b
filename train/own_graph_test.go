package train_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

// herd is a table of animals, each of which its own columns tell the kind of, and which follow each other.
type herd struct {
	// sets has "train", "val" or "test" for each animal's number.
	sets  map[int]string
	kinds []string
	// order seeds the order of the rows.
	order uint64
	// like is the run whose encoders are taken. Without one, the numbers are taken as they are.
	like string
}

func newHerd(random *rand.Rand, animals int) herd {
	h := herd{sets: map[int]string{}, kinds: []string{"cat", "dog", "eel"}, order: random.Uint64()}
	for animal := range animals {
		h.sets[animal] = []string{"train", "val", "test"}[random.IntN(3)]
	}
	return h
}

func (h herd) importInto(t *testing.T, o train.Options) {
	t.Helper()
	rows, edges := "id,a,b,c,label,train_mask,val_mask,test_mask\n", "src,dst\n"
	for _, i := range rand.New(rand.NewPCG(h.order, 0)).Perm(len(h.sets)) {
		var features [3]int
		features[i%3] = 1
		rows += fmt.Sprintf("n%d,%d,%d,%d,%s,%t,%t,%t\n", i, features[0], features[1], features[2], h.kinds[i%3],
			h.sets[i] == "train", h.sets[i] == "val", h.sets[i] == "test")
		for step := range 6 {
			edges += fmt.Sprintf("n%d,n%d\n", i, (i*7+step*step+1)%len(h.sets))
		}
	}
	source := t.TempDir()
	testkit.Check(t, atomicfile.WriteFile(filepath.Join(source, "animal.csv"), []byte(rows)))
	testkit.Check(t, atomicfile.WriteFile(filepath.Join(source, "animal__follows__animal.csv"), []byte(edges)))
	testkit.Check(t, os.RemoveAll(filepath.Join(o.Path, o.DatasetSize)))
	options := data.ImportOptions{Path: o.Path, DatasetSize: o.DatasetSize, SrcPath: source, Like: h.like, Alone: h.like != "", Threads: 1}
	if h.like == "" {
		options.Encode = "none"
	}
	testkit.Check(t, data.Import(t.Context(), options))
}

// herdOptions leave --auto on, but give it one model.
func herdOptions(t *testing.T) train.Options {
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Threads = t.TempDir(), "herd", filepath.Join(t.TempDir(), "run"), true, 1
	for flag, value := range map[string]string{
		"model": "rsage", "hidden_channels": "8", "fan_out": "2,2", "self_connection": "true", "directed": "false", "neighbour_counts": "false",
		"dropout": "0", "weight_decay": "0", "l2_penalty": "0", "learning_rate": "0.05", "train_batch_size": "8", "epochs": "4",
	} {
		testkit.Check(t, o.Set(flag, value))
	}
	return o
}

func savedRun(o train.Options) train.EvaluateOptions {
	return train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir}
}

func sortedPredictions(t *testing.T, o train.EvaluateOptions) []string {
	t.Helper()
	var table strings.Builder
	testkit.Check(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: o, Output: &table}))
	return slices.Sorted(strings.Lines(table.String()))
}

func TestNoNodeThatAnyAncestorTrainedOnIsScored(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		random, o, trained := rand.New(rand.NewPCG(seed, 1)), herdOptions(t), map[int]bool{}
		requireHeldOut := func(h herd, set string, got *train.Scores) {
			t.Helper()
			want := 0
			for animal, own := range h.sets {
				if own == set && !trained[animal] {
					want++
				}
			}
			if got.Seeds != want {
				t.Fatalf("seed %d: %d %s seeds were scored, and %d were never trained on", seed, got.Seeds, set, want)
			}
		}
		for generation := range 3 {
			h := newHerd(random, 90+30*generation)
			h.importInto(t, o)
			for _, set := range []string{"val", "test"}[:min(2, 2*generation)] {
				copied := train.EvaluateOptions{Options: train.DefaultOptions(), Weights: o.InitWeights, Split: set}
				copied.Path, copied.DatasetSize = o.Path, o.DatasetSize
				requireHeldOut(h, set, testkit.Must(train.Evaluate(t.Context(), copied)))
			}
			o.OutDir = t.TempDir()
			result := mustRun(t, o)
			requireHeldOut(h, "val", result.Validation)
			requireHeldOut(h, "test", result.Test)
			for animal, set := range h.sets {
				trained[animal] = trained[animal] || set == "train"
			}
			o.InitWeights = filepath.Join(t.TempDir(), "copy.safetensors")
			testkit.Check(t, atomicfile.Copy(o.InitWeights, filepath.Join(o.OutDir, "model.safetensors")))
		}
	}
}

func TestASplitWithOnlyTrainedNodesToScoreIsRefused(t *testing.T) {
	t.Parallel()
	o, h := herdOptions(t), newHerd(rand.New(rand.NewPCG(1, 1)), 60)
	h.importInto(t, o)
	mustRun(t, o)
	for animal, set := range maps.Clone(h.sets) {
		h.sets[animal] = map[string]string{"train": "val", "val": "train", "test": "test"}[set]
	}
	h.importInto(t, o)
	_, err := train.Evaluate(t.Context(), savedRun(o))
	requireMentions(t, err, "trained on all the validation seeds")
	o.InitWeights, o.OutDir = filepath.Join(o.OutDir, "model.safetensors"), t.TempDir()
	_, err = train.Run(t.Context(), o)
	requireMentions(t, err, "trained on all the validation seeds")
}

func TestThePrintedScoreIsThatOfTheSavedWeights(t *testing.T) {
	t.Parallel()
	o := herdOptions(t)
	newHerd(rand.New(rand.NewPCG(2, 1)), 150).importInto(t, o)
	o.Metric, o.MaxSteps = "log_loss", 9
	for _, ranks := range []int{1, 2} {
		for _, keepsBest := range []string{"true", "false"} {
			o.NumTrainingProcs, o.OutDir = ranks, t.TempDir()
			testkit.Check(t, o.Set("keep_best", keepsBest))
			result, saved := mustRun(t, o), savedRun(o)
			saved.RandomSeed = 7
			if got := testkit.Must(train.Evaluate(t.Context(), saved)); *got.LogLoss != *result.ValScore {
				t.Errorf("on %d ranks with --keep_best=%s, train gave %v and evaluate %v", ranks, keepsBest, *result.ValScore, *got.LogLoss)
			}
			if _, evaluations := readMetrics(t, o); evaluations[len(evaluations)-1].Step != result.Steps {
				t.Errorf("the last of %d steps is not evaluated: %v", result.Steps, evaluations)
			}
		}
	}
}

func TestAnAnswerDependsOnNeitherBatchNorSeed(t *testing.T) {
	t.Parallel()
	random, o := rand.New(rand.NewPCG(3, 1)), herdOptions(t)
	newHerd(random, 90).importInto(t, o)
	mustRun(t, o)
	logits := func(ids []int, batch int) []float32 {
		asked := train.PredictOptions{EvaluateOptions: savedRun(o), Logits: filepath.Join(t.TempDir(), "logits.npy")}
		asked.Seeds, asked.ValBatchSize, asked.RandomSeed = filepath.Join(t.TempDir(), "ids"), batch, random.Int64N(100)
		var list []byte
		for _, id := range ids {
			list = fmt.Appendf(list, "n%d\n", id)
		}
		testkit.Check(t, errors.Join(atomicfile.WriteFile(asked.Seeds, list), train.Predict(t.Context(), asked)))
		values, _ := readFloats(t, asked.Logits)
		return values
	}
	everyone := random.Perm(90)
	all := logits(everyone, 90)
	for range 5 {
		first, count := random.IntN(80), 1+random.IntN(10)
		if off := distance(logits(everyone[first:][:count], 1+random.IntN(5)), all[3*first:][:3*count]); !(off < 1e-3) {
			t.Errorf("asked for by themselves, %d nodes get logits that are off by %.2g", count, off)
		}
	}
}

func TestACopyOfTheWeightsKeepsItsModelClassesAndEncoders(t *testing.T) {
	t.Parallel()
	o, h := herdOptions(t), newHerd(rand.New(rand.NewPCG(4, 1)), 60)
	h.importInto(t, o)
	mustRun(t, o)
	want, copied := sortedPredictions(t, savedRun(o)), filepath.Join(t.TempDir(), "best.safetensors")
	testkit.Check(t, atomicfile.Copy(copied, filepath.Join(o.OutDir, "model.safetensors")))
	encoders := runFile(t, o, "encoders.json")
	h.kinds = []string{"eel", "cat", "cat"} // which the data numbers otherwise
	h.importInto(t, o)
	bare := train.DefaultOptions()
	bare.Path, bare.DatasetSize = o.Path, o.DatasetSize
	if got := sortedPredictions(t, train.EvaluateOptions{Options: bare, Weights: copied}); !slices.Equal(got, want) {
		t.Errorf("the copy predicts %v, and the run %v", got[:3], want[:3])
	}
	h.like = copied
	h.importInto(t, o)
	if got := sortedPredictions(t, train.EvaluateOptions{Options: bare, Weights: copied}); !slices.Equal(got, want) {
		t.Errorf("on tables imported like it, the copy predicts %v, and the run %v", got[:3], want[:3])
	}
	bare.InitWeights, bare.OutDir, bare.MaxSteps = copied, t.TempDir(), 1
	mustRun(t, bare)
	if got := runFile(t, bare, "encoders.json"); !bytes.Equal(got, encoders) {
		t.Errorf("a run from the copy has the encoders %s, not %s", got, encoders)
	}
}

func TestResumeNoticesAChangeOfAnyFile(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"item/node_feat.npy", "tag/node_feat.npy", "item__has__tag/edge_index.npy", "item/node_label.npy"} {
		o := toldByOwnFeatures(t)
		o.HiddenChannels, o.Resume, o.CheckpointOnEpochEnd, o.KeepBest, o.Epochs = 4, true, true, true, 1
		mustRun(t, o)
		path := filepath.Join(o.Path, "mini", "processed", name)
		content := testkit.Must(os.ReadFile(path))
		content[len(content)-8] ^= 1
		content[len(content)-8] &^= 2
		testkit.Check(t, atomicfile.WriteFile(path, content))
		_, err := train.Run(t.Context(), o)
		requireMentions(t, err, "data has changed", name)
		o.Epochs, o.LearningRate = 3, 50 // so the old evaluation would stay the best
		if result := mustRun(t, o); result.BestStep == 1 {
			t.Errorf("after a change of %s, the run keeps the weights of an evaluation on the old data", name)
		}
	}
}

func TestAFileThatChangesDuringARunGivesAnError(t *testing.T) {
	t.Parallel()
	changes := map[string]func(path string) error{
		"truncated": func(path string) error { return os.Truncate(path, 0) },
		"rewritten": func(path string) error {
			return errors.Join(os.WriteFile(path, testkit.Must(os.ReadFile(path)), 0o666), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		},
	}
	for how, change := range changes {
		for _, name := range []string{"item/node_feat.npy", "item/node_label.npy"} {
			for _, moment := range []string{"Loaded", "validation accuracy"} {
				if how == "rewritten" && moment != "Loaded" { // the loader is at work then, and would find the file empty
					continue
				}
				o := toldByOwnFeatures(t)
				o.HiddenChannels, o.Threads, o.FeatureMemory, o.Resume, o.Epochs = 4, 3, "disk", true, 5
				path := filepath.Join(o.Path, "mini", "processed", name)
				content := testkit.Must(os.ReadFile(path))
				o.Progress = onMessage{moment, sync.OnceFunc(func() { testkit.Check(t, change(path)) })}
				_, err := train.Run(t.Context(), o)
				if !errors.As(err, new(*mapfault.Error)) || !strings.Contains(err.Error(), name) || slices.Contains(filesIn(t, o.OutDir), "result.json") {
					t.Errorf("with %s %s at %q, the run gave %v and left %v", name, how, moment, err, filesIn(t, o.OutDir))
				}
				testkit.Check(t, atomicfile.WriteFile(path, content))
				mustRun(t, o) // the folder is free again
			}
		}
	}
}

func TestCheckpointsByTimeChangeNoResult(t *testing.T) {
	o := miniOptions(t)
	o.NumTrainingProcs = 2
	want := unbrokenRun(t, o)
	if slices.Contains(filesIn(t, want.OutDir), "checkpoints") {
		t.Error("a short run has checkpoints")
	}
	defer func(usual time.Duration) { run.FirstCheckpointAfter = usual }(run.FirstCheckpointAfter)
	run.FirstCheckpointAfter, o.KeepCheckpoints = 0, 100
	result := mustRun(t, o)
	requireSameRun(t, o, want)
	got := filesIn(t, o.OutDir, "checkpoints")
	if got[0] != "step-00000001.safetensors" || got[len(got)-1] != fmt.Sprintf("step-%08d.safetensors", result.Steps) {
		t.Errorf("the checkpoints are %v", got)
	}
	o.CkptSteps, o.OutDir = -1, t.TempDir()
	if mustRun(t, o); slices.Contains(filesIn(t, o.OutDir), "checkpoints") {
		t.Error("--ckpt_steps -1 gives checkpoints")
	}
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	t.Parallel()
	o := miniOptions(t)
	o.Path, o.MaxSteps = testkit.CopyGolden(t), 1
	mustRun(t, o)
	asked := train.PredictOptions{EvaluateOptions: savedRun(o)}
	asked.Seeds = filepath.Join(t.TempDir(), "seeds.npy")
	link := filepath.Join(t.TempDir(), "link")
	testkit.Check(t, cmp.Or(atomicfile.Copy(asked.Seeds, testkit.Golden("mini", "processed", "val_idx.npy")), os.Symlink(o.Path, link)))
	weights := filepath.Join(o.OutDir, "model.safetensors")
	for _, input := range []string{asked.Seeds, weights, filepath.Join(o.OutDir, "config.yaml"), link + "/mini/processed/paper/node_feat.npy"} {
		asked.Embeddings = input
		requireMentions(t, train.Predict(t.Context(), asked), input, "would be overwritten")
	}
	requireMentions(t, train.Export(train.ExportOptions{EvaluateOptions: savedRun(o), Output: weights}), "would be overwritten")
	asked.Embeddings = filepath.Join(o.OutDir, "embeddings.npy")
	for range 2 {
		testkit.Check(t, train.Predict(t.Context(), asked))
	}
}

func TestAutoKeepsTheDirectionOnlyWhereItTells(t *testing.T) {
	t.Parallel()
	const count = 200
	for _, tells := range []bool{true, false} {
		random, o := rand.New(rand.NewPCG(5, 1)), train.DefaultOptions()
		o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Threads, o.HiddenChannels = t.TempDir(), "mini", t.TempDir(), true, 1, 8
		features, labels, edges := slices.Repeat([]float32{1}, count), make([]int64, count), []int64(nil)
		for id := range int64(count) {
			labels[id] = id % 2
			if !tells {
				features[id] = float32(id%2) + 0.5*float32(random.NormFloat64())
				edges = append(edges, id, random.Int64N(count))
			} else if id%2 == 0 { // every node has two neighbours, and only the even ones pay
				edges = append(edges, id, (id+1)%count, id, (id+count-1)%count)
			}
		}
		saveInMini(t, o.Path, "account/node_feat.npy", dtype.Float32, features, count, 1)
		saveInMini(t, o.Path, "account/node_label.npy", dtype.Int64, labels)
		saveInMini(t, o.Path, "account__pays__account/edge_index.npy", dtype.Int64, edges, len(edges)/2, 2)
		result := mustRun(t, o)
		if kept := bytes.Contains(runFile(t, o, "config.yaml"), []byte("directed: true")); kept != tells || tells && *result.TestAccuracy < 1 {
			t.Errorf("where the direction tells (%t), it is kept: %t, with a test accuracy of %v", tells, kept, *result.TestAccuracy)
		}
	}
}

func TestResumingKeepsPrivateFilesPrivate(t *testing.T) {
	t.Parallel()
	o := miniOptions(t)
	o.Epochs, o.Resume = 1, true
	mustRun(t, o)
	names := filesIn(t, o.OutDir)
	for _, name := range names {
		testkit.Check(t, os.Chmod(filepath.Join(o.OutDir, name), 0o600))
	}
	o.Epochs = 3
	mustRun(t, o)
	for _, name := range append(names, "earlier-1/model.safetensors") {
		if mode := testkit.Must(os.Stat(filepath.Join(o.OutDir, name))).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
}

func TestResumeFinishesTheScoresThatASignalCutShort(t *testing.T) {
	t.Parallel()
	o := herdOptions(t)
	o.Resume = true
	newHerd(rand.New(rand.NewPCG(6, 1)), 60).importInto(t, o)
	if cut, _ := runUntil(t, o, "Keeping the weights", 1); cut.Test != nil {
		t.Fatalf("the signal came too late: %+v", cut)
	}
	if result := mustRun(t, o); result.Test == nil {
		t.Errorf("the result is %+v", result)
	}
	requireSameRun(t, o, unbrokenRun(t, o))
}

func TestNotesOfVersion1StillNameTheClassesAndTheTrainedNodes(t *testing.T) {
	t.Parallel()
	o, h := train.DefaultOptions(), newHerd(rand.New(rand.NewPCG(4, 1)), 60)
	o.Path, o.DatasetSize = t.TempDir(), "herd"
	for animal, set := range maps.Clone(h.sets) {
		h.sets[animal] = map[string]string{"train": "test", "val": "val", "test": "train"}[set]
	}
	h.kinds, h.order = []string{"dog", "dog", "eel"}, 1
	h.importInto(t, o)
	stored := train.EvaluateOptions{Options: o, Weights: testkit.Path("testdata", "formats", "notes_v1.safetensors"), Split: "test"}
	_, err := train.Evaluate(t.Context(), stored)
	requireMentions(t, err, "trained on all the test seeds")
	if rows := sortedPredictions(t, stored); !strings.HasPrefix(rows[0], "n0,1,cat,") {
		t.Errorf("the weights predict %q", rows[:3])
	}
}

func TestWeightsWithoutARecordOfTheirNodesAreRefusedAfterANewSplit(t *testing.T) {
	t.Parallel()
	o := miniOptions(t)
	o.Path, o.MaxSteps = testkit.CopyGolden(t), 1
	mustRun(t, o)
	described := testkit.Must(rundir.ReadData(o.OutDir))
	described.Trained = nil // as earlier releases left it
	testkit.Check(t, described.Write(o.OutDir))
	testkit.Must(train.Evaluate(t.Context(), savedRun(o)))
	testkit.Check(t, data.SplitSeeds(t.Context(), data.SplitSeedsOptions{Path: o.Path, DatasetSize: "mini", RandomSeed: 7, Replace: true}))
	_, err := train.Evaluate(t.Context(), savedRun(o))
	requireMentions(t, err, "no record of the nodes")
	o.InitWeights, o.OutDir = filepath.Join(o.OutDir, "model.safetensors"), t.TempDir()
	_, err = train.Run(t.Context(), o)
	requireMentions(t, err, "no record of the nodes")
}
