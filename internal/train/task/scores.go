package task

import (
	"fmt"
	"slices"
)

// MaxConfusionClasses is the most for which answers are counted by pairs of classes.
const MaxConfusionClasses = 100

// Tally counts answers.
type Tally struct {
	// Counts has every count, so that the tallies of several ranks add up element by element.
	Counts []int64
	task   Classification
	// The rest are views of Counts, by class.
	seeds, predicted, right []int64
	confusion               [][]int64
}

// NewTally counts by class, and by pair of classes if there are few.
func (c Classification) NewTally() *Tally {
	classes, rows := c.Classes, 3
	if classes <= MaxConfusionClasses {
		rows += classes
	}
	counts := make([]int64, rows*classes)
	views := slices.Collect(slices.Chunk(counts, classes))
	return &Tally{task: c, Counts: counts, seeds: views[0], predicted: views[1], right: views[2], confusion: views[3:]}
}

// Add counts one seed, whose answer is its first largest logit.
func (t *Tally) Add(seed int32, logits []float32) {
	label, answer := t.task.Label(seed), 0
	for class, logit := range logits {
		if logit > logits[answer] {
			answer = class
		}
	}
	t.seeds[label]++
	t.predicted[answer]++
	if answer == int(label) {
		t.right[label]++
	}
	if len(t.confusion) > 0 {
		t.confusion[label][answer]++
	}
}

// Scores say how well some weights classify some seeds.
type Scores struct {
	Seeds    int     `json:"seeds"`
	Accuracy float64 `json:"accuracy"`
	// MacroF1 is the mean F1 of Classes.
	MacroF1 float64 `json:"macro_f1"`
	// LargestClassShare is the accuracy of always answering LargestClass.
	LargestClass      string  `json:"largest_class"`
	LargestClassShare float64 `json:"largest_class_share"`
	// OneClassPredicted says that the seeds have several classes, and all get the same answer.
	OneClassPredicted bool `json:"one_class_predicted"`
	// Classes are those that a seed has or gets.
	Classes []Class `json:"recall_by_class"`
	// Confusion[i][j] counts the seeds of Classes[i] that get Classes[j]. It is nil beyond MaxConfusionClasses.
	Confusion [][]int64 `json:"confusion,omitempty"`
}

// Class has the figures of one class. A share of nothing is 0.
type Class struct {
	Name      string  `json:"class"`
	Seeds     int64   `json:"seeds"`
	Predicted int64   `json:"predicted"`
	Recall    float64 `json:"recall"`
	Precision float64 `json:"precision"`
	F1        float64 `json:"f1"`
}

// Scores needs at least one answer.
func (t *Tally) Scores() *Scores {
	var present []int
	for class := range t.seeds {
		if t.seeds[class]+t.predicted[class] > 0 {
			present = append(present, class)
		}
	}
	all, largest := sum(t.seeds), slices.Max(t.seeds)
	s := &Scores{
		Seeds: int(all), Accuracy: share(sum(t.right), all),
		LargestClass: t.task.Name(slices.Index(t.seeds, largest)), LargestClassShare: share(largest, all),
		OneClassPredicted: largest < all && slices.Max(t.predicted) == all,
	}
	for _, class := range present {
		seeds, predicted, right := t.seeds[class], t.predicted[class], t.right[class]
		f1 := share(2*right, seeds+predicted)
		s.Classes = append(s.Classes, Class{t.task.Name(class), seeds, predicted, share(right, seeds), share(right, predicted), f1})
		s.MacroF1 += f1
		if len(t.confusion) > 0 {
			row := make([]int64, len(present))
			for i, answer := range present {
				row[i] = t.confusion[class][answer]
			}
			s.Confusion = append(s.Confusion, row)
		}
	}
	s.MacroF1 /= float64(len(present))
	return s
}

// Warning is empty unless one class is all that is predicted.
func (s *Scores) Warning() string {
	if !s.OneClassPredicted {
		return ""
	}
	only := s.Classes[slices.IndexFunc(s.Classes, func(c Class) bool { return c.Predicted > 0 })]
	return fmt.Sprintf("only one class is predicted: all %d seeds get %.60q, so the accuracy is just that class's share",
		s.Seeds, only.Name)
}

// ClassShares returns the share of the seeds that each class has.
func ClassShares(seeds []int32, labelOf func(int32) int32, classes int) []float64 {
	shares := make([]float64, classes)
	for _, seed := range seeds {
		shares[labelOf(seed)]++
	}
	for class := range shares {
		shares[class] /= float64(len(seeds))
	}
	return shares
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}
