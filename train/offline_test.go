//go:build loadgen

package train_test

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

// These tests pass with the real LoadGen and with testdata/standin of internal/mlperf/loadgen, which CI uses.

const auditConfig = "*.*.mode = 2\n*.*.accuracy_log_rng_seed = 1\n*.*.accuracy_log_sampling_target = 4096\n"

// offlineOptions ask for the golden training seeds, with weights whose answers depend much on the draws.
func offlineOptions(t *testing.T) train.InferOptions {
	var o train.InferOptions
	o.Options, o.Weights = miniOptions(t), testkit.Path("testdata", "inference", "RGAT.pt")
	o.Seeds = testkit.Golden("mini", "processed", "train_idx.npy")
	return o
}

// loggedAnswers returns the classes that the log has for each sample.
func loggedAnswers(t *testing.T, folder string) map[int][]int32 {
	var entries []struct {
		Sample int `json:"qsl_idx"`
		Data   string
	}
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(folder, "mlperf_log_accuracy.json"))), &entries))
	answers := map[int][]int32{}
	for _, entry := range entries {
		class := int32(binary.LittleEndian.Uint32(testkit.Must(hex.DecodeString(entry.Data))))
		if !slices.Contains(answers[entry.Sample], class) {
			answers[entry.Sample] = append(answers[entry.Sample], class)
		}
	}
	return answers
}

func TestAccuracyUnderLoadGenIsThatOfPredictsClasses(t *testing.T) {
	o := offlineOptions(t)
	o.Accuracy, o.FanOut = true, []int{-1, -1, -1}
	seeds, _ := readFloats(t, o.Seeds)
	labels, _ := readFloats(t, testkit.Golden("mini", "processed", "paper", "node_label.npy"))
	logits, _ := readFloats(t, testkit.Path("testdata", "inference", "logits.npy"))
	want, right := map[int][]int32{}, 0
	for sample, seed := range seeds {
		own := logits[int(seed)*miniClasses:][:miniClasses]
		want[sample] = []int32{int32(slices.Index(own, slices.Max(own)))}
		if want[sample][0] == int32(labels[int(seed)]) {
			right++
		}
	}
	for _, o.NumTrainingProcs = range []int{1, 3} {
		result := testkit.Must(train.Infer(t.Context(), o))
		if got := loggedAnswers(t, o.OutDir); !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%d ranks answer %v, want %v", o.NumTrainingProcs, got, want)
		}
		text := fmt.Sprintf("accuracy=%.3f%%, good=%d, total=72", 100*float64(right)/72, right)
		if got := string(runFile(t, o.Options, "accuracy.txt")); got != text || *result.Accuracy != float64(right)/72 {
			t.Errorf("got %q and %v, want %q", got, *result.Accuracy, text)
		}
	}
}

// TEST01 compares a timed test's answers with those of the accuracy test, whose batches are others.
func TestAnswersUnderLoadGenDependOnTheSampleAlone(t *testing.T) {
	for _, expandOnce := range []bool{false, true} {
		o := offlineOptions(t)
		o.Accuracy, o.ExpandOnce = true, expandOnce
		testkit.Must(train.Infer(t.Context(), o))
		want := loggedAnswers(t, o.OutDir)

		o.Accuracy, o.AuditConf, o.UserConf = false, textFile(t, auditConfig), textFile(t, "*.Offline.min_duration = 0\n")
		o.Count, o.ValBatchSize, o.NumTrainingProcs = 3*miniTrainSeeds, 7, 2
		testkit.Must(train.Infer(t.Context(), o))
		if same := maps.EqualFunc(loggedAnswers(t, o.OutDir), want, slices.Equal); same == expandOnce {
			t.Errorf("with --expand_once=%t, that the answers are the same is %t", expandOnce, same)
		}
	}
}

func TestASubmissionUnderLoadGenHasTheCheckersFiles(t *testing.T) {
	o := offlineOptions(t)
	o.Submission, o.AuditConf, o.SubmissionPlatform, o.Time = true, textFile(t, auditConfig), "box", 0.05
	o.Precision, o.CPUMode = "int8", true
	result := testkit.Must(train.Infer(t.Context(), o))
	if result.SamplesPerSecond <= 0 || result.Accuracy == nil {
		t.Errorf("the result is %+v", result)
	}
	const results = "submission/open/rgat/results/box/rgat/Offline/"
	for name, part := range map[string]string{
		"submission/open/rgat/systems/box.json": `"status": "available"`, "submission/open/rgat/src/rgat/README.md": "--loadgen",
		results + "accuracy/accuracy.txt": "total=72", results + "performance/run_1/mlperf_log_detail.txt": "result_validity",
		results + "user.conf": "min_duration = 50\n", results + "measurements.json": `"retraining": "No"`,
		"submission/open/rgat/documentation/calibration.md": "blocks of 256",
		results + "config.yaml":                             "graph_rules: inference", "audit/mlperf_log_accuracy.json": "qsl_idx",
		results + "TEST01/accuracy/baseline_accuracy.txt": string(runFile(t, o.Options, results+"TEST01/accuracy/accuracy.txt")),
	} {
		if text := string(runFile(t, o.Options, name)); !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.500s", name, part, text)
		}
	}
	_, err := train.Infer(t.Context(), o)
	requireMentions(t, err, "exists")
}

func TestABatchUnderLoadGenIsLargeUnlessItsSizeIsGiven(t *testing.T) {
	const seeds = 3000
	o := offlineOptions(t)
	o.Accuracy, o.Seeds, o.FanOut = true, textFile(t, strings.Repeat("1\n", seeds)), []int{1, 1, 1}
	for given, want := range map[int]int{0: seeds, 500: 500} {
		o.ValBatchSize = given
		if got := testkit.Must(train.Infer(t.Context(), o)).BatchSize; got != want {
			t.Errorf("for %d, the batches have %d samples, want %d", given, got, want)
		}
	}
}

func TestAStoppedTestUnderLoadGenLeavesNoLog(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := offlineOptions(t)
	o.Time, o.Progress = 0.05, onMessage{"No target rate", cancel}
	if _, err := train.Infer(ctx, o); !errors.Is(err, context.Canceled) || len(filesIn(t, o.OutDir)) > 0 {
		t.Errorf("the error is %v, and the folder holds %v", err, filesIn(t, o.OutDir))
	}
}

func TestATargetThatIsTooLowUnderLoadGenIsInvalid(t *testing.T) {
	o := offlineOptions(t)
	o.UserConf = textFile(t, "rgat.Offline.target_qps = 0.01\n")
	if result := testkit.Must(train.Infer(t.Context(), o)); result.Validity != "INVALID" {
		t.Errorf("the result is %+v", result)
	}
	o.AuditConf = "missing.config"
	_, err := train.Infer(t.Context(), o)
	requireMentions(t, err, "--audit_conf", "missing.config")
}

func TestInferOnEveryGPUAnswersAsTheCPUDoes(t *testing.T) {
	if _, err := cuda.UUIDs(); err != nil {
		t.Skip(err)
	}
	o := offlineOptions(t)
	o.Accuracy, o.Seeds, o.ValBatchSize = true, "", 5
	testkit.Must(train.Infer(t.Context(), o))
	want := loggedAnswers(t, o.OutDir)
	o.CPUMode, o.Precision = false, "fp32"
	testkit.Must(train.Infer(t.Context(), o))
	if got := loggedAnswers(t, o.OutDir); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}

	o.FanOut = []int{-1, -1, -1}
	logits, _ := readFloats(t, testkit.Path("testdata", "inference", "logits.npy"))
	for _, o.FeatureMemory = range []string{"gpu", "disk"} {
		requireWithin(t, "layer by layer", logitsOf(t, o.Options, o.Weights, textFile(t, "0,1")), logits[:2*miniClasses], 1e-4)
	}
}

func TestAnOpenModelEmbedsOnAGPUAsOnTheCPU(t *testing.T) {
	if _, err := cuda.UUIDs(); err != nil {
		t.Skip(err)
	}
	o := offlineOptions(t)
	embed := func(exact, onCPU bool) []float32 {
		options := model.Options{Exact: exact, CPU: onCPU, Weights: o.Weights, Path: o.Path, DatasetSize: o.DatasetSize}
		m := testkit.Must(model.Open(t.Context(), "", options))
		defer m.Close()
		return slices.Concat(testkit.Must(m.Embed(t.Context(), []string{"5", "0"}))...)
	}
	for _, exact := range []bool{false, true} {
		requireWithin(t, "in bf16", embed(exact, false), embed(exact, true), 0.1)
	}
}
