package train_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func TestSelfConnectionsAndWeightDecayGivePyGsWeights(t *testing.T) {
	path := testkit.CopyGolden(t)
	wide, shape := readFloats(t, filepath.Join(path, "mini", "processed", "author", "node_feat.npy"))
	var narrow []float32
	for row := range slices.Chunk(wide, shape[1]) {
		narrow = append(narrow, row[:10]...)
	}
	saveInMini(t, path, "author/node_feat.npy", dtype.Float32, narrow, shape[0], 10)
	for _, c := range []struct {
		model, result  string
		decay, penalty float64
	}{{"rgat", "final", 2, 0}, {"rsage", "final", 2, 0}, {"rgat", "penalised", 0, 0.05}, {"rsage", "penalised", 0, 0.05}} {
		o := goldenOptions(t, c.model)
		o.Path, o.InitWeights = path, testkit.Path("testdata", "pyg", "self_"+c.model+"_initial.safetensors")
		o.HiddenChannels, o.NumHeads, o.NumLayers, o.FanOut = 4, 2, 2, []int{-1, -1}
		o.SelfConnection, o.LearningRate, o.WeightDecay, o.L2Penalty = true, 0.01, c.decay, c.penalty
		o.NumTrainingProcs = 2 // a penalty counts once, not for each rank
		mustRun(t, o)
		want := readTensors(t, testkit.Path("testdata", "pyg", "self_"+c.model+"_"+c.result+".safetensors"))
		got, initial := readTensors(t, o.OutDir, "model.safetensors"), readTensors(t, o.InitWeights)
		if off := distanceOverAll(want, got) / distanceOverAll(want, initial); !(off <= 0.02) {
			t.Errorf("%+v: the weights are off by %.2g of the update", c, off)
		}
	}
}

func patientOptions(t *testing.T) train.Options {
	o := miniOptions(t)
	o.Epochs, o.LearningRate, o.WeightDecay, o.SelfConnection, o.Patience, o.KeepBest = 50, 0.01, 0.1, true, 4, true
	return o
}

func TestPatienceEndsARunAndItsBestWeightsAreKept(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		o := patientOptions(t)
		o.NumTrainingProcs, o.CkptSteps, o.KeepCheckpoints = ranks, 1, 100
		result := mustRun(t, o)
		_, evaluations := readMetrics(t, o)
		best := slices.MaxFunc(evaluations, func(a, b metric) int { return int(1e6 * (a.Accuracy - b.Accuracy)) })
		if !result.StoppedEarly || result.Steps != best.Step+o.Patience || result.BestStep != best.Step || *result.ValAccuracy != best.Accuracy {
			t.Fatalf("%d ranks: the evaluations are %v, and the result is %+v", ranks, evaluations, result)
		}
		then := readTensors(t, o.OutDir, "checkpoints", fmt.Sprintf("step-%08d.safetensors", best.Step))
		if distanceOverAll(readTensors(t, o.OutDir, "model.safetensors"), then) != 0 {
			t.Errorf("%d ranks: the weights are not those of step %d", ranks, best.Step)
		}
		if got := result.Validation; got.Accuracy != best.Accuracy || got.Seeds != miniValidationSeeds {
			t.Errorf("%d ranks: the kept weights score %+v, and not %v", ranks, got, best.Accuracy)
		}
	}
}

func TestAPatientRunThatIsStoppedGoesOnToTheSameEnd(t *testing.T) {
	o := patientOptions(t)
	o.NumTrainingProcs, o.TrainBatchSize, o.Resume = 2, 8, true
	want := unbrokenRun(t, o)
	_, evaluations := readMetrics(t, want)
	for count := 1; count < len(evaluations); count++ {
		o.OutDir = t.TempDir()
		if _, stopped := runUntil(t, o, ": validation accuracy", count); !stopped {
			t.Fatalf("the run went on after evaluation %d", count)
		}
		mustRun(t, o)
		requireSameRun(t, o, want)
	}
}

func TestARunThatPatienceEndedIsFinishedWhateverItsEpochs(t *testing.T) {
	o := patientOptions(t)
	o.Resume = true
	mustRun(t, o)
	want, files := runFile(t, o, "result.json"), filesIn(t, o.OutDir, ".")
	for _, o.Epochs = range []int{o.Epochs, 2 * o.Epochs} {
		mustRun(t, o)
		if !bytes.Equal(runFile(t, o, "result.json"), want) || !slices.Equal(filesIn(t, o.OutDir, "."), files) {
			t.Fatalf("with %d epochs the run is made again", o.Epochs)
		}
	}
	o.Patience *= 2
	mustRun(t, o)
	if bytes.Equal(runFile(t, o, "result.json"), want) || !bytes.Equal(runFile(t, o, filepath.Join("earlier-1", "result.json")), want) {
		t.Error("more patience does not go further, or loses the earlier run")
	}
}

func TestAResumedRunHasEachMetricOnceInItsEvents(t *testing.T) {
	o := miniOptions(t)
	o.Tensorboard, o.Resume = true, true
	runUntil(t, o, ": validation accuracy", 3)
	mustRun(t, o)
	files := filesIn(t, o.OutDir, "tensorboard")
	events := runFile(t, o, filepath.Join("tensorboard", files[0]))
	steps, evaluations := readMetrics(t, o)
	for tag, metrics := range map[string][]metric{"loss": steps, "val_accuracy": evaluations} {
		for _, m := range metrics {
			// A field's key, then the value, follow the tag.
			scalar := binary.LittleEndian.AppendUint32([]byte(tag+"\x15"), math.Float32bits(float32(m.Loss+m.Accuracy)))
			if len(files) != 1 || !bytes.Contains(events, scalar) || bytes.Count(events, []byte(tag)) != len(metrics) {
				t.Fatalf("%v does not have the %s of step %d once", files, tag, m.Step)
			}
		}
	}
}

func TestACheckpointWithTheBestWeightsOfVersion1GivesThem(t *testing.T) {
	o := miniOptions(t)
	o.HiddenChannels, o.NumHeads, o.NumLayers, o.FanOut, o.KeepBest, o.Patience = 1, 1, 1, []int{3}, true, 1
	o.Model, o.CkptPath = "rsage", testkit.Path("testdata", "formats", "best_v1.safetensors")
	result, stored := mustRun(t, o), readTensors(t, o.CkptPath)
	for name, tensor := range readTensors(t, o.OutDir, "model.safetensors") {
		if !slices.Equal(tensor.Values, stored["best."+name].Values) || result.BestStep == result.Steps {
			t.Fatalf("%s is not the checkpoint's best, after %+v", name, result)
		}
	}
}

// items is a graph of 600 items, in three classes, and 30 tags, whose features are noise. Of every five items, three train,
// one validates and one tests.
func items(t *testing.T, feature func(class, column int) float32, tag func(class int) int) train.Options {
	const count, tags, width = 600, 30, 16
	random, o := rand.New(rand.NewPCG(1, 2)), benchmarkRecipe()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Threads = t.TempDir(), "mini", filepath.Join(t.TempDir(), "run"), true, 1
	var features []float32
	var labels, edges []int64
	seeds := map[string][]int64{}
	for id := range count + tags {
		for column := range width {
			features = append(features, float32(random.NormFloat64()))
			if id < count {
				features[len(features)-1] += feature(id%3, column)
			}
		}
	}
	for id := range int64(count) {
		set := []string{"train", "train", "train", "val", "test"}[id%5]
		labels, seeds[set] = append(labels, id%3), append(seeds[set], id)
		edges = append(edges, id, int64(tag(int(id%3))+3*random.IntN(tags/3)))
	}
	saveInMini(t, o.Path, "item/node_feat.npy", dtype.Float32, features[:count*width], count, width)
	saveInMini(t, o.Path, "tag/node_feat.npy", dtype.Float32, features[count*width:], tags, width)
	saveInMini(t, o.Path, "item/node_label.npy", dtype.Int64, labels)
	saveInMini(t, o.Path, "item__has__tag/edge_index.npy", dtype.Int64, edges, count, 2)
	for set, ids := range seeds {
		saveInMini(t, o.Path, set+"_idx.npy", dtype.Int64, ids)
	}
	return o
}

func toldByOwnFeatures(t *testing.T) train.Options {
	return items(t, func(class, column int) float32 { return map[bool]float32{true: 6}[class == column] }, func(int) int { return 0 })
}

func TestAutoLearnsFromOwnFeaturesOrFromEdgesAloneAndItsConfigHasItsChoices(t *testing.T) {
	toldByEdges := items(t, func(int, int) float32 { return 0 }, func(class int) int { return class })
	for name, o := range map[string]train.Options{"own features": toldByOwnFeatures(t), "edges": toldByEdges} {
		o.Auto = true
		testkit.Check(t, o.Set("dropout", "0.2"))
		o.HiddenChannels = 18
		result := mustRun(t, o)
		if result.TestAccuracy == nil || *result.TestAccuracy < 0.97 || *result.TestMacroF1 < 0.97 || !result.StoppedEarly {
			t.Errorf("%s: the result is %+v, with the test scores %+v", name, result, result.Test)
		}
		for _, line := range []string{"dropout: 0.2", "hidden_channels: 18", "num_heads: 3", "keep_best: true", "patience: 20"} {
			if !bytes.Contains(runFile(t, o, "config.yaml"), []byte("\n"+line+"\n")) {
				t.Errorf("%s: the config lacks %q", name, line)
			}
		}
	}
}

func TestTrialsSideBySideScoreAsTheyDoInTurn(t *testing.T) {
	weakly := func(class, column int) float32 { return map[bool]float32{true: 1}[class == column] }
	o := items(t, weakly, func(int) int { return 0 })
	o.Auto, o.Epochs = true, 15
	trials := func(threads int) (lines []string) {
		var log bytes.Buffer
		o.Threads, o.Progress, o.OutDir = threads, &log, t.TempDir()
		mustRun(t, o)
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, " with --") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	if want, got := trials(1), trials(16); len(want) < 8 || !slices.Equal(got, want) {
		t.Errorf("one thread tries\n%s\nand 16 try\n%s", want, got)
	}
}

func TestAnAutoRunPrintsFewOfItsEvaluations(t *testing.T) {
	o, printed := toldByOwnFeatures(t), 0
	o.Auto, o.Epochs, o.Patience = true, 9, 9
	o.Progress = onMessage{": validation accuracy", func() { printed++ }}
	mustRun(t, o)
	if _, evaluations := readMetrics(t, o); len(evaluations) != 9 || printed != 4 {
		t.Errorf("%d of %d evaluations were printed", printed, len(evaluations))
	}
}

func TestAnAutoRunOnACPUDoesNotSayWhoSamples(t *testing.T) {
	for _, auto := range []bool{true, false} {
		o, printed := toldByOwnFeatures(t), false
		o.Epochs, o.Progress = 1, onMessage{"sampled by the CPU", func() { printed = true }}
		testkit.Check(t, o.Set("auto", strconv.FormatBool(auto)))
		if mustRun(t, o); printed == auto {
			t.Errorf("with --auto=%v, the line was printed: %v", auto, printed)
		}
	}
}

func TestAnAutoRunGoesOnWithItsChoices(t *testing.T) {
	o := toldByOwnFeatures(t)
	o.Auto, o.Resume, o.NumTrainingProcs, o.Epochs = true, true, 2, 4
	want := unbrokenRun(t, o)
	if _, stopped := runUntil(t, o, ": validation accuracy", 2); !stopped {
		t.Fatal("the run was not stopped")
	}
	o.Progress = onMessage{"trying", func() { t.Error("the models are tried again") }}
	mustRun(t, o)
	requireSameRun(t, o, want)
}

func TestAutoDrawsTheSeedsThatAreMissing(t *testing.T) {
	o := toldByOwnFeatures(t)
	for _, set := range []string{"train", "val", "test"} {
		testkit.Check(t, os.Remove(filepath.Join(o.Path, "mini", "processed", set+"_idx.npy")))
	}
	o.Auto, o.Epochs = true, 1
	// Each of the 600 nodes is drawn by itself, so the shares of 15% and 20% hold only roughly.
	isNear := func(scores *train.Scores, want int) bool {
		return scores != nil && math.Abs(float64(scores.Seeds-want)) < 30
	}
	if result := mustRun(t, o); !isNear(result.Test, 90) || !isNear(result.Validation, 120) {
		t.Errorf("the scores are %+v and %+v", result.Validation, result.Test)
	}
}

func TestAModelThatSamplesNoNeighbourIgnoresThemAll(t *testing.T) {
	o := patientOptions(t)
	o.FanOut, o.MaxSteps = []int{0, 0, 0}, 3
	mustRun(t, o)
	alone := logitsOf(t, o, filepath.Join(o.OutDir, "model.safetensors"), "")
	o.FanOut = []int{-1, -1, -1}
	if off := distance(logitsOf(t, o, filepath.Join(o.OutDir, "model.safetensors"), ""), alone); !(off < 1e-5) {
		t.Errorf("the neighbours move the logits by %.2g", off)
	}
}

func TestASingleAnswerIsWarnedOf(t *testing.T) {
	var messages strings.Builder
	o := toldByOwnFeatures(t)
	o.HiddenChannels, o.LearningRate, o.Progress = 4, 50, &messages
	saveInMini(t, o.Path, "item/node_feat.npy", dtype.Float32, make([]float32, 600), 600, 1)
	saveInMini(t, o.Path, "tag/node_feat.npy", dtype.Float32, make([]float32, 30), 30, 1)
	result := mustRun(t, o)
	for _, warning := range []string{"only one class is predicted", "has 0.3333 of the validation seeds"} {
		if !strings.Contains(messages.String(), warning) || !result.OneClassPredicted {
			t.Errorf("%q is not among\n%s", warning, &messages)
		}
	}

	messages.Reset()
	o = miniOptions(t)
	o.Epochs, o.ValidationFracWithinEpoch, o.LearningRate, o.Progress = 10, 1, 0.01, &messages
	mustRun(t, o)
	if strings.Contains(messages.String(), "warning") {
		t.Errorf("a sound run says\n%s", &messages)
	}
}

func TestAssessCountsPyGsAnswersByClassOnAnyNumberOfRanks(t *testing.T) {
	seeds, logits := pygLogits(t)
	labels, _ := readFloats(t, testkit.Golden("mini", "processed", "paper", "node_label.npy"))
	want := map[[2]string]int64{}
	for i, row := range logits {
		want[[2]string{fmt.Sprint(labels[int(seeds[i])]), fmt.Sprint(slices.Index(row, slices.Max(row)))}]++
	}
	o := goldenInference(t)
	o.Seeds, o.Split = "", "train"
	for _, o.NumTrainingProcs = range []int{1, 5} {
		scores := testkit.Must(train.Evaluate(t.Context(), o))
		for i, row := range scores.Confusion {
			for j, count := range row {
				if pair := [2]string{scores.Classes[i].Name, scores.Classes[j].Name}; count != want[pair] || scores.Seeds != miniTrainSeeds {
					t.Errorf("%d ranks count %v %d times in %d, and PyG %d times", o.NumTrainingProcs, pair, count, scores.Seeds, want[pair])
				}
			}
		}
	}
	o.Split = "test"
	_, err := train.Evaluate(t.Context(), o)
	requireMentions(t, err, "test_idx.npy")
}
