package task_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/rgat/rgat/internal/train/task"
)

func scoresOf(classes int, labels []int32, answers []int) *task.Scores {
	tally := task.Classification{Classes: classes, Label: func(seed int32) int32 { return labels[seed] }, Name: strconv.Itoa}.NewTally()
	for i := range labels {
		logits := make([]float32, classes)
		logits[answers[i]] = 1
		tally.Add(int32(i), logits)
	}
	return tally.Scores()
}

// The values are scikit-learn's. Class 2 is never the answer, 3 never the label, and 4 neither.
func TestScoresAreScikitLearns(t *testing.T) {
	for _, classes := range []int{5, task.MaxConfusionClasses + 1} {
		s := scoresOf(classes, []int32{0, 0, 0, 0, 1, 1, 2}, []int{0, 0, 0, 1, 1, 3, 0})
		if s.Accuracy != 4.0/7 || math.Abs(s.MacroF1-0.3125) > 1e-15 ||
			s.LargestClass != "0" || s.LargestClassShare != 4.0/7 || s.Warning() != "" {
			t.Errorf("the scores are %+v", s)
		}
		if len(s.Classes) != 4 || s.Classes[1] != (task.Class{Name: "1", Seeds: 2, Predicted: 2, Recall: 0.5, Precision: 0.5, F1: 0.5}) {
			t.Errorf("the classes are %+v", s.Classes)
		}
		if (s.Confusion == nil) != (classes > task.MaxConfusionClasses) || s.Confusion != nil && s.Confusion[1][3] != 1 {
			t.Errorf("of %d classes, the confusion matrix is %v", classes, s.Confusion)
		}
	}
}

func TestOneAnswerIsAFaultOnlyWhereTheLabelsDiffer(t *testing.T) {
	if scoresOf(3, []int32{0, 0, 1}, []int{2, 2, 2}).Warning() == "" || scoresOf(3, []int32{2, 2}, []int{2, 2}).Warning() != "" {
		t.Error("the warning is missing, or is given without cause")
	}
}
