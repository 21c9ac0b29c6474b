package task

import (
	"cmp"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
)

// Labelling gives each node any number of labels. A label is predicted if its probability is above a half.
type Labelling struct {
	Labels int
	// Row fills in a 1 for each label that a seed has, and a 0 for the others.
	Row  func(seed int32, row []float32)
	Name func(label int) string
	By   Metric
}

// Kind implements Task.
func (Labelling) Kind() Kind { return MultiLabel }

// Outputs are a logit for each label.
func (l Labelling) Outputs() int { return l.Labels }

// SetTargets gives each seed its Row.
func (l Labelling) SetTargets(o *loader.Options) { o.Target, o.Outputs = l.Row, l.Labels }

// Loss is the sum of the labels' binary cross-entropies.
func (Labelling) Loss(m *model.Model, logits device.Matrix, weight float32, totals device.Buffer) {
	m.PointwiseLoss(device.BinaryCrossEntropy, logits, weight, totals)
}

// Metric implements Task.
func (l Labelling) Metric() Metric { return l.By }

// Decode implements Task.
func (Labelling) Decode(logits []float32, top int) []Choice {
	count := 0
	for _, logit := range logits {
		count += int(indicator(logit > 0))
	}
	if top > 1 {
		count = max(count, top)
	}
	if count == 0 {
		return nil
	}
	best := largest(logits, count)
	for i := range best {
		best[i].Score = sigmoid(best[i].Score)
	}
	return best
}

// NewTally keeps every logit.
func (l Labelling) NewTally() *Tally { return &Tally{Width: l.Labels, scorer: l} }

func (Labelling) record(records []float32, _ int32, logits []float32) []float32 {
	return append(records, logits...)
}

// guesses has those of one label after those of another.
func (l Labelling) guesses(seeds []int32, logits []float32) []guess {
	guesses, row := make([]guess, len(logits)), make([]float32, l.Labels)
	for i, seed := range seeds {
		l.Row(seed, row)
		for label, has := range row {
			guesses[label*len(seeds)+i] = guess{logits[i*l.Labels+label], has == 1}
		}
	}
	return guesses
}

func (l Labelling) score(t *Tally, all bool) *Scores {
	s := &Scores{Task: MultiLabel, Metric: l.By, Seeds: len(t.Seeds)}
	guesses, byLabel, isWrong := l.guesses(t.Seeds, t.Records), make([]counts, l.Labels), make([]bool, s.Seeds)
	var sum counts
	var sumOfF1, loss, wholeSets float64
	for label := range byLabel {
		own := &byLabel[label]
		for i, g := range guesses[label*s.Seeds:][:s.Seeds] {
			has, gets := int64(indicator(g.isTrue)), int64(indicator(g.logit > 0))
			own.add(counts{has, gets, has * gets})
			isWrong[i], loss = isWrong[i] || has != gets, loss+g.loss()
		}
		sum.add(*own)
		sumOfF1, s.Classes = sumOfF1+own.f1(), append(s.Classes, own.named(l.Name(label)))
	}
	for _, wrong := range isWrong {
		wholeSets += indicator(!wrong)
	}
	s.MicroF1, s.MacroF1 = new(sum.f1()), new(sumOfF1/float64(l.Labels))
	s.Accuracy, s.LogLoss = new(wholeSets/float64(s.Seeds)), new(loss/float64(len(guesses)))
	if all {
		s.Baseline = constantLabels(byLabel, guesses)
	}
	if all || l.By.Ranks() {
		scoreRankings(s, guesses)
	}
	if all {
		s.Curves = rank(guesses).curves() // of all labels together
	}
	return s
}

// scoreRankings takes the means over the labels that some seeds have and others lack.
func scoreRankings(s *Scores, guesses []guess) {
	var labels, aurocs, averagePrecisions, prevalences float64
	for own := range slices.Chunk(guesses, s.Seeds) {
		if ranked := rank(own); ranked.hasBoth() {
			auroc, averagePrecision := ranked.areas()
			labels, aurocs, averagePrecisions, prevalences = labels+1, aurocs+auroc, averagePrecisions+averagePrecision, prevalences+ranked.prevalence()
		}
	}
	if labels > 0 {
		s.AUROC, s.AveragePrecision = new(aurocs/labels), new(averagePrecisions/labels)
		s.Baseline.AUROC, s.Baseline.AveragePrecision = new(0.5), new(prevalences/labels)
	}
}

// constantLabels scores the best constant answers: the commonest few labels for micro-F1, all for macro-F1,
// the commonest set for the accuracy, and each label's share for the log loss.
func constantLabels(byLabel []counts, guesses []guess) Metrics {
	seeds, labels := int64(len(guesses)/len(byLabel)), float64(len(byLabel))
	var given counts
	var microF1, macroF1, loss float64
	for _, own := range byLabel {
		given.seeds += own.seeds
	}
	for _, own := range slices.SortedFunc(slices.Values(byLabel), func(a, b counts) int { return cmp.Compare(b.seeds, a.seeds) }) {
		given.add(counts{predicted: seeds, right: own.seeds})
		microF1 = max(microF1, given.f1())
		macroF1 += counts{own.seeds, seeds, own.seeds}.f1() / labels
		loss += (entropy(share(own.seeds, seeds)) + entropy(share(seeds-own.seeds, seeds))) / labels
	}
	sets, set, commonest := map[string]int64{}, make([]byte, len(byLabel)), int64(0)
	for i := range int(seeds) {
		for label := range set {
			set[label] = byte(indicator(guesses[label*int(seeds)+i].isTrue))
		}
		sets[string(set)]++
		commonest = max(commonest, sets[string(set)])
	}
	return Metrics{MicroF1: &microF1, MacroF1: &macroF1, LogLoss: &loss, Accuracy: new(share(commonest, seeds))}
}

// Priors returns the log-odds of each label among the seeds. As a head's first biases, they spare it the many steps
// in which it would only learn that labels are rare.
func (l Labelling) Priors(seeds []int32) []float32 {
	seeds = EvenlySpread(seeds, 100_000)
	priors, row := make([]float32, l.Labels), make([]float32, l.Labels)
	for _, seed := range seeds {
		l.Row(seed, row)
		for label, has := range row {
			priors[label] += has
		}
	}
	for label, count := range priors {
		priors[label] = float32(math.Log(float64((count + 1) / (float32(len(seeds)) - count + 1))))
	}
	return priors
}
