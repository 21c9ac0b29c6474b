package task

import (
	"cmp"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
)

// Classification gives each node one of several classes.
type Classification struct {
	Classes int
	Label   func(seed int32) int32
	Name    func(class int) string
	// Positive returns the one of two classes that is looked for.
	Positive func() int
	By       Metric
}

// Kind implements Task.
func (Classification) Kind() Kind { return Classes }

// Outputs are a logit for each class.
func (c Classification) Outputs() int { return c.Classes }

// SetTargets gives each seed its class.
func (c Classification) SetTargets(o *loader.Options) { o.Label = c.Label }

// Loss is the cross-entropy of the softmax.
func (Classification) Loss(m *model.Model, logits device.Matrix, weight float32, totals device.Buffer) {
	m.Loss(logits, weight, totals)
}

// Metric implements Task.
func (c Classification) Metric() Metric { return c.By }

// Decode returns up to top classes, best first, and the lower of two equal ones first.
func (Classification) Decode(logits []float32, top int) []Choice {
	best := largest(logits, top)
	highest := logits[best[0].Class]
	total := sumOfExp(logits, highest)
	for i, choice := range best {
		best[i].Score = math.Exp(float64(logits[choice.Class]-highest)) / total
	}
	return best
}

// largest returns the places of the top logits, with each logit as its Score.
func largest(logits []float32, top int) []Choice {
	top = min(top, len(logits))
	// The candidates are cut back whenever they have doubled, so a few of many classes cost one pass.
	best, worst := make([]Choice, 0, 2*top), math.Inf(-1)
	cut := func() {
		slices.SortFunc(best, func(a, b Choice) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Class-b.Class) })
		best = best[:top]
		worst = best[top-1].Score
	}
	for class, logit := range logits {
		if len(best) < top || float64(logit) > worst {
			best = append(best, Choice{Class: class, Score: float64(logit)})
		}
		if len(best) == cap(best) {
			cut()
		}
	}
	cut()
	return best
}

func sumOfExp(logits []float32, less float32) (total float64) {
	for _, logit := range logits {
		total += math.Exp(float64(logit - less))
	}
	return total
}

// The record of a seed: its first likeliest class, the log-odds of that class, and the cross-entropy.
const (
	answerAt = iota
	oddsAt
	lossAt
	classRecord
)

// NewTally implements Task.
func (c Classification) NewTally() *Tally { return &Tally{Width: classRecord, scorer: c} }

func (c Classification) record(records []float32, seed int32, logits []float32) []float32 {
	highest := slices.Max(logits)
	answer := max(0, slices.Index(logits, highest)) // a NaN is reported with the batch's loss
	others := sumOfExp(logits[:answer], highest) + sumOfExp(logits[answer+1:], highest)
	odds := float32(min(-math.Log(others), math.MaxFloat32))
	if c.Classes == 2 {
		odds = highest - logits[1-answer]
	}
	return append(records, float32(answer), odds, float32(math.Log1p(others)+float64(highest-logits[c.Label(seed)])))
}

func (c Classification) score(t *Tally, all bool) *Scores {
	byClass, loss := make([]counts, c.Classes), 0.0
	for i, seed := range t.Seeds {
		label, answer := int(c.Label(seed)), int(t.row(i)[answerAt])
		byClass[label].seeds++
		byClass[answer].predicted++
		byClass[label].right += int64(indicator(answer == label))
		loss += float64(t.row(i)[lossAt])
	}
	s := &Scores{Task: Classes, Metric: c.By, Seeds: len(t.Seeds)}
	s.LogLoss = new(loss / float64(s.Seeds))
	present := c.scoreCounts(s, byClass)
	if c.Classes == 2 && (all || c.By.Ranks()) {
		c.scoreRanking(s, t)
	} else if all {
		guesses := make([]guess, len(t.Seeds))
		for i, seed := range t.Seeds {
			guesses[i] = guess{t.row(i)[oddsAt], int32(t.row(i)[answerAt]) == c.Label(seed)}
		}
		s.Curves.Calibration = rank(guesses).calibration()
	}
	if all && c.Classes <= MaxConfusionClasses {
		s.Confusion = c.confusion(t, present)
	}
	return s
}

// scoreCounts returns the classes that a seed has or gets.
func (c Classification) scoreCounts(s *Scores, byClass []counts) (present []int) {
	var sum counts
	var sumOfF1, constantLoss float64
	var mostPredicted, withSeeds int64
	commonest, seeds := 0, int64(s.Seeds)
	for class, own := range byClass {
		if own.seeds+own.predicted == 0 {
			continue
		}
		sum.add(own)
		present, s.Classes = append(present, class), append(s.Classes, own.named(c.Name(class)))
		sumOfF1, constantLoss = sumOfF1+own.f1(), constantLoss+entropy(share(own.seeds, seeds))
		mostPredicted, withSeeds = max(mostPredicted, own.predicted), withSeeds+min(own.seeds, 1)
		if own.seeds > byClass[commonest].seeds {
			commonest = class
		}
	}
	constant := counts{seeds: byClass[commonest].seeds, predicted: seeds, right: byClass[commonest].seeds}
	s.LargestClass, s.LargestClassShare = c.Name(commonest), share(constant.seeds, seeds)
	s.OneClassPredicted = withSeeds > 1 && mostPredicted == seeds
	s.Accuracy, s.MicroF1, s.MacroF1 = new(share(sum.right, seeds)), new(sum.f1()), new(sumOfF1/float64(len(present)))
	s.Baseline = Metrics{
		Accuracy: new(s.LargestClassShare), MicroF1: new(s.LargestClassShare), MacroF1: new(constant.f1() / float64(withSeeds)), LogLoss: &constantLoss,
	}
	return present
}

func (c Classification) scoreRanking(s *Scores, t *Tally) {
	positive, guesses := c.Positive(), make([]guess, len(t.Seeds))
	for i, seed := range t.Seeds {
		guesses[i] = guess{t.row(i)[oddsAt], int(c.Label(seed)) == positive}
		if int(t.row(i)[answerAt]) != positive {
			guesses[i].logit *= -1
		}
	}
	ranked := rank(guesses)
	s.PositiveClass, s.Curves = c.Name(positive), ranked.curves()
	if ranked.hasBoth() {
		auroc, averagePrecision := ranked.areas()
		s.AUROC, s.AveragePrecision = &auroc, &averagePrecision
		s.Baseline.AUROC, s.Baseline.AveragePrecision = new(0.5), new(ranked.prevalence())
	}
}

func (c Classification) confusion(t *Tally, present []int) [][]int64 {
	place := make([]int, c.Classes)
	for i, class := range present {
		place[class] = i
	}
	rows := slices.Collect(slices.Chunk(make([]int64, len(present)*len(present)), len(present)))
	for i, seed := range t.Seeds {
		rows[place[c.Label(seed)]][place[int(t.row(i)[answerAt])]]++
	}
	return rows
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
