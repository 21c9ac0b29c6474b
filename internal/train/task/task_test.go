package task_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/task"
)

// example is a case of testdata/sklearn/make_metrics.py.
type example struct {
	Task             task.Kind
	Targets, Outputs [][]float32
	Scores, Baseline task.Metrics
	Platt            []float64
}

func examples() (all []example) {
	if err := json.Unmarshal(testkit.Must(os.ReadFile(testkit.Path("testdata", "sklearn", "metrics.json"))), &all); err != nil {
		panic(err)
	}
	return all
}

func (e example) task(by task.Metric) task.Task {
	switch outputs := len(e.Outputs[0]); e.Task {
	case task.Regression:
		return task.Estimation{Value: func(seed int32) float64 { return float64(e.Targets[seed][0]) }, Units: task.Units{Centre: 100, Scale: 8}, By: by}
	case task.MultiLabel:
		return task.Labelling{Labels: outputs, Row: func(seed int32, row []float32) { copy(row, e.Targets[seed]) }, Name: strconv.Itoa, By: by}
	default:
		label := func(seed int32) int32 { return int32(e.Targets[seed][0]) }
		return task.Classification{Classes: outputs, Label: label, Name: strconv.Itoa, Positive: func() int { return 1 }, By: by}
	}
}

func (e example) fill(tally *task.Tally) *task.Tally {
	for seed, outputs := range e.Outputs {
		tally.Add(int32(seed), outputs)
	}
	return tally
}

func (e example) suited() []task.Metric { return task.Suited(e.Task, len(e.Outputs[0])) }

func TestEveryMetricAndItsBaselineAreScikitLearns(t *testing.T) {
	for i, e := range examples() {
		for _, metric := range e.suited() {
			tally := e.fill(e.task(metric).NewTally())
			scores := tally.Scores()
			for name, pair := range map[string][2]*float64{
				"score": {scores.Score(), e.Scores.Of(metric)}, "brief score": {tally.Brief().Score(), e.Scores.Of(metric)},
				"baseline": {scores.Baseline.Of(metric), e.Baseline.Of(metric)},
			} {
				if got, want := *pair[0], *pair[1]; !(math.Abs(got-want) < 1e-7) {
					t.Errorf("case %d: the %s by %s is %v, and scikit-learn's %v", i, name, metric, got, want)
				}
			}
		}
	}
}

func answering(classes int, labels []float32, answers ...int) *task.Scores {
	e := example{Task: task.Classes}
	for i, label := range labels {
		e.Targets, e.Outputs = append(e.Targets, []float32{label}), append(e.Outputs, make([]float32, classes))
		e.Outputs[i][answers[i]] = 1
	}
	return e.fill(e.task(task.Accuracy).NewTally()).Scores()
}

// Class 2 is never the answer, 3 never the label, and 4 neither.
func TestClassesThatOccurAreCounted(t *testing.T) {
	for _, classes := range []int{5, task.MaxConfusionClasses + 1} {
		s := answering(classes, []float32{0, 0, 0, 0, 1, 1, 2}, 0, 0, 0, 1, 1, 3, 0)
		if len(s.Classes) != 4 || s.Classes[1] != (task.Class{Name: "1", Seeds: 2, Predicted: 2, Recall: 0.5, Precision: 0.5, F1: 0.5}) {
			t.Errorf("the classes are %+v", s.Classes)
		}
		if (s.Confusion == nil) != (classes > task.MaxConfusionClasses) || s.Confusion != nil && s.Confusion[1][3] != 1 {
			t.Errorf("of %d classes, the confusion matrix is %v", classes, s.Confusion)
		}
	}
}

func TestOneAnswerIsAFaultOnlyWhereTheLabelsDiffer(t *testing.T) {
	if answering(3, []float32{0, 0, 1}, 2, 2, 2).Warning() == "" || answering(3, []float32{2, 2}, 2, 2).Warning() != "" {
		t.Error("the warning is missing, or is given without cause")
	}
}

func TestSeedsOfOneClassHaveNoAUROC(t *testing.T) {
	s := answering(2, []float32{1, 1}, 0, 1)
	if _, err := json.Marshal(s); err != nil || s.AUROC != nil || s.AveragePrecision != nil {
		t.Errorf("the scores are %+v (%v)", s, err)
	}
}

func (e example) calibration(by task.Metric) task.Calibration {
	raw := e.fill(task.NewRawTally(e.task(by)))
	return e.task(by).Calibrate(raw.Seeds, raw.Records)
}

func TestPlattScalingIsSciPys(t *testing.T) {
	e := examples()[0]
	if c := e.calibration(task.AUROC); math.Abs(c.Scale-e.Platt[0]) > 1e-4 || math.Abs(c.Shift[1]-c.Shift[0]-e.Platt[1]) > 1e-4 {
		t.Errorf("got %+v, want %v", c, e.Platt)
	}
}

func TestCalibrationKeepsTheMetricAndLowersTheLogLoss(t *testing.T) {
	for i, e := range examples()[:3] {
		for _, row := range e.Outputs {
			task.Calibration{Scale: 8}.Apply(nil, row)
		}
		for _, metric := range e.suited() {
			calibration, calibrated := e.calibration(metric), e
			calibrated.Outputs = nil
			for _, row := range e.Outputs {
				calibrated.Outputs = append(calibrated.Outputs, slices.Clone(row))
				calibration.Apply(nil, calibrated.Outputs[len(calibrated.Outputs)-1])
			}
			before, after := e.fill(e.task(metric).NewTally()).Scores(), calibrated.fill(calibrated.task(metric).NewTally()).Scores()
			// Rounding may break a tie.
			if *after.LogLoss > 0.8**before.LogLoss || metric != task.LogLoss && math.Abs(*after.Score()-*before.Score()) > 0.02 {
				t.Errorf("case %d by %s: %v became %v", i, metric, before.Lines(), after.Lines())
			}
		}
	}
}

func TestTemperatureScalingFindsTheTrueScale(t *testing.T) {
	random, e := rand.New(rand.NewPCG(1, 2)), example{Task: task.Classes}
	for range 5000 {
		logits, noisy := make([]float32, 4), make([]float64, 4)
		for class := range logits {
			logits[class] = float32(random.NormFloat64())
			noisy[class] = 3*float64(logits[class]) - math.Log(random.ExpFloat64()) // Gumbel's noise draws from the softmax
		}
		e.Outputs, e.Targets = append(e.Outputs, logits), append(e.Targets, []float32{float32(slices.Index(noisy, slices.Max(noisy)))})
	}
	if scale := e.calibration(task.Accuracy).Scale; math.Abs(scale-3) > 0.15 {
		t.Errorf("the scale is %v", scale)
	}
	tally := e.fill(e.task(task.Accuracy).NewTally())
	accuracy := *tally.Brief().Accuracy
	if ratio := tally.StandardError() / math.Sqrt(accuracy*(1-accuracy)/5000); ratio < 0.5 || ratio > 1.5 {
		t.Errorf("the standard error is %v times the binomial one", ratio)
	}
}

func TestLabelsAboveAHalfArePredicted(t *testing.T) {
	for top, want := range map[int][]int{1: {3, 0}, 2: {3, 0}, 3: {3, 0, 2}} {
		var got []int
		for _, choice := range (task.Labelling{}).Decode([]float32{0.5, -2, 0, 1}, top) {
			got = append(got, choice.Class)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a top of %d, the labels are %v", top, got)
		}
	}
}
