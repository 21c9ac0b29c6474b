package train_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// The sizes of the golden graph.
const miniPapers, miniTrainSeeds, miniValidationSeeds, miniClasses = 120, 72, 24, 7

// miniOptions train on the golden graph with sampling and dropout: 5 steps an epoch, the last short.
func miniOptions(t *testing.T) train.Options {
	o := benchmarkRecipe()
	o.Path, o.DatasetSize, o.NumClasses, o.OutDir = testkit.Golden(), "mini", miniClasses, filepath.Join(t.TempDir(), "run")
	o.HiddenChannels, o.FanOut, o.TrainBatchSize, o.ValBatchSize = 16, []int{3, 2, 2}, 16, 10
	o.CPUMode, o.Threads = true, 1
	return o
}

// goldenOptions repeat PyG's three full-batch steps.
func goldenOptions(t *testing.T, model string) train.Options {
	o := miniOptions(t)
	o.Model, o.InitWeights = model, testkit.Golden(model, "initial.safetensors")
	o.FanOut, o.Dropout, o.Epochs, o.TrainBatchSize = []int{-1, -1, -1}, 0, 3, miniTrainSeeds
	return o
}

func mustRun(t *testing.T, o train.Options) *train.Result {
	t.Helper()
	return testkit.Must(train.Run(t.Context(), o))
}

// finalWeights runs in a new folder, and returns the bytes of model.safetensors.
func finalWeights(t *testing.T, o train.Options) []byte {
	t.Helper()
	o.OutDir = t.TempDir()
	mustRun(t, o)
	return runFile(t, o, "model.safetensors")
}

func runFile(t *testing.T, o train.Options, name string) []byte {
	t.Helper()
	return testkit.Must(os.ReadFile(filepath.Join(o.OutDir, name)))
}

func filesIn(t *testing.T, folder ...string) (names []string) {
	t.Helper()
	for _, entry := range testkit.Must(os.ReadDir(filepath.Join(folder...))) {
		names = append(names, entry.Name())
	}
	return names
}

func requireMentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error that mentions %q, got: %v", part, err)
		}
	}
}

// metric is a line of metrics.jsonl, without its time.
type metric struct {
	Step     int     `json:"step"`
	Loss     float64 `json:"loss"`
	Accuracy float64 `json:"val_accuracy"`
	Score    float64 `json:"val_score"`
	Seeds    int     `json:"seeds"`
	Epoch    float64 `json:"epoch"`
}

func readMetrics(t *testing.T, o train.Options) (steps, evaluations []metric) {
	t.Helper()
	for line := range bytes.Lines(runFile(t, o, "metrics.jsonl")) {
		var m metric
		testkit.Check(t, json.Unmarshal(line, &m))
		if bytes.Contains(line, []byte(`"val_`)) {
			evaluations = append(evaluations, m)
		} else {
			steps = append(steps, m)
		}
	}
	return steps, evaluations
}

func stepsOf(metrics []metric) (steps []int) {
	for _, m := range metrics {
		steps = append(steps, m.Step)
	}
	return steps
}

type logEvent struct {
	Type     string         `json:"event_type"`
	Time     int64          `json:"time_ms"`
	Key      string         `json:"key"`
	Value    any            `json:"value"`
	Metadata map[string]any `json:"metadata"`
}

type logEvents []logEvent

func readLog(t *testing.T, o train.Options) (events logEvents) {
	t.Helper()
	for line := range bytes.Lines(runFile(t, o, "mlperf_gnn.log")) {
		text, prefixed := bytes.CutPrefix(line, []byte(":::MLLOG "))
		var event logEvent
		if err := json.Unmarshal(text, &event); err != nil || !prefixed {
			t.Fatalf("the log has the line %q: %v", line, err)
		}
		events = append(events, event)
	}
	return events
}

// only returns the event of a key that must occur exactly once.
func (events logEvents) only(t *testing.T, key string) logEvent {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(events), func(e logEvent) bool { return e.Key != key })
	if len(found) != 1 {
		t.Fatalf("the log has %s %d times", key, len(found))
	}
	return found[0]
}

func readTensors(t *testing.T, path ...string) map[string]weights.Tensor {
	t.Helper()
	return testkit.Must(weights.Read(filepath.Join(path...))).Tensors
}

func readFloats(t *testing.T, path string) (values []float32, shape []int) {
	t.Helper()
	stored := testkit.Must(npy.Open(path))
	defer stored.Close()
	values = make([]float32, stored.Len())
	stored.ReadFloat32(values, 0)
	return values, stored.Shape
}

// saveInMini replaces a file of a copy of the golden graph.
func saveInMini[T hostmem.Number](t *testing.T, path, name string, elements dtype.Type, values []T, shape ...int) {
	t.Helper()
	testkit.Check(t, npy.Save(filepath.Join(path, "mini", "processed", name), elements, values, shape...))
}

// logitsOf predicts the nodes in a seed file, or all nodes.
func logitsOf(t *testing.T, o train.Options, weightsFile, seedFile string) []float32 {
	t.Helper()
	path := filepath.Join(t.TempDir(), "logits.npy")
	inference := train.EvaluateOptions{Options: o, Weights: weightsFile, Seeds: seedFile}
	testkit.Check(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: inference, Logits: path}))
	values, _ := readFloats(t, path)
	return values
}

// distance is the norm of a − b, where a missing b is zero.
func distance(a, b []float32) float64 {
	if b == nil {
		b = make([]float32, len(a))
	}
	if len(a) != len(b) {
		return math.Inf(1)
	}
	sum := 0.0
	for i := range a {
		difference := float64(a[i]) - float64(b[i])
		sum += difference * difference
	}
	return math.Sqrt(sum)
}

// distanceOverAll is distance over every tensor of a.
func distanceOverAll(a, b map[string]weights.Tensor) (norm float64) {
	for name, tensor := range a {
		norm = math.Hypot(norm, distance(tensor.Values, b[name].Values))
	}
	return norm
}

// onMessage is a Progress writer that calls act whenever a message contains text.
type onMessage struct {
	text string
	act  func()
}

func (m onMessage) Write(message []byte) (int, error) {
	if bytes.Contains(message, []byte(m.text)) {
		m.act()
	}
	return len(message), nil
}

// benchmarkRecipe returns the default options, with the benchmark's recipe on any graph.
func benchmarkRecipe() train.Options {
	o := train.DefaultOptions()
	if err := o.Set("auto", "false"); err != nil {
		panic(err)
	}
	return o
}
