package task

import (
	"cmp"
	"math"
	"slices"
)

// Curves are what the report draws, with few points.
type Curves struct {
	// ROC has the true positive rate by the false positive rate, and PrecisionRecall the precision by the recall.
	ROC             Curve `json:"roc,omitzero"`
	PrecisionRecall Curve `json:"precision_recall,omitzero"`
	// Calibration has the share of right answers by the mean probability, in up to ten groups.
	Calibration Curve `json:"calibration,omitzero"`
	// Residuals has the true minus the predicted value by the predicted one, for a sample of the seeds.
	Residuals Curve `json:"residuals,omitzero"`
	// Errors has the share of the seeds by an absolute error that they stay within.
	Errors Curve `json:"errors,omitzero"`
}

// Curve is a list of points.
type Curve struct {
	X []float32 `json:"x"`
	Y []float32 `json:"y"`
}

func (c *Curve) add(x, y float64) { c.X, c.Y = append(c.X, float32(x)), append(c.Y, float32(y)) }

// curveSteps is how many points a curve has along each of its axes.
const curveSteps = 40

// guess is the logit of a statement, and whether that is true.
type guess struct {
	logit  float32
	isTrue bool
}

// ranking is some guesses, the likeliest first.
type ranking struct {
	guesses   []guess
	positives int
}

// rank sorts the guesses in place.
func rank(guesses []guess) (r ranking) {
	slices.SortFunc(guesses, func(a, b guess) int { return cmp.Compare(b.logit, a.logit) })
	for _, g := range guesses {
		if g.isTrue {
			r.positives++
		}
	}
	r.guesses = guesses
	return r
}

func (r ranking) hasBoth() bool { return r.positives > 0 && r.positives < len(r.guesses) }

func (r ranking) prevalence() float64 { return float64(r.positives) / float64(len(r.guesses)) }

// eachThreshold visits the false positive rate, the recall and the precision at each distinct logit. It needs hasBoth.
func (r ranking) eachThreshold(visit func(falseRate, recall, precision float64)) {
	right := 0
	for i, g := range r.guesses {
		if g.isTrue {
			right++
		}
		if taken := i + 1; taken == len(r.guesses) || r.guesses[taken].logit != g.logit {
			visit(float64(taken-right)/float64(len(r.guesses)-r.positives), float64(right)/float64(r.positives), float64(right)/float64(taken))
		}
	}
}

func (r ranking) areas() (auroc, averagePrecision float64) {
	var lastRate, lastRecall float64
	r.eachThreshold(func(falseRate, recall, precision float64) {
		auroc += (falseRate - lastRate) * (recall + lastRecall) / 2
		averagePrecision += (recall - lastRecall) * precision
		lastRate, lastRecall = falseRate, recall
	})
	// Rounding must not make one perfect ranking beat another.
	if auroc > 1-1e-12 {
		return 1, 1
	}
	return auroc, averagePrecision
}

func (r ranking) curves() (c Curves) {
	c.Calibration = r.calibration()
	if !r.hasBoth() {
		return c
	}
	var lastRate, lastRecall float64
	c.ROC.add(0, 0)
	r.eachThreshold(func(falseRate, recall, precision float64) {
		if max(falseRate-lastRate, recall-lastRecall) < 1.0/curveSteps && falseRate+recall < 2 {
			return
		}
		c.ROC.add(falseRate, recall)
		c.PrecisionRecall.add(recall, precision)
		lastRate, lastRecall = falseRate, recall
	})
	return c
}

// calibration groups the guesses by tenths of the probability, and joins a group of few to the next.
func (r ranking) calibration() (c Curve) {
	const bins, fewest = 10, 20
	bin := func(g guess) int { return min(int(bins*sigmoid(float64(g.logit))), bins-1) }
	var count, probability, right float64
	for i, g := range slices.Backward(r.guesses) {
		count, probability, right = count+1, probability+sigmoid(float64(g.logit)), right+indicator(g.isTrue)
		if i == 0 || count >= fewest && i >= fewest && bin(r.guesses[i-1]) != bin(g) {
			c.add(probability/count, right/count)
			count, probability, right = 0, 0, 0
		}
	}
	return c
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// loss is the cross-entropy of the guess.
func (g guess) loss() float64 {
	return softplus(float64(g.logit)) - indicator(g.isTrue)*float64(g.logit)
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// entropy is a share's term of the log loss of a constant answer.
func entropy(share float64) float64 {
	if share == 0 || share == 1 {
		return 0
	}
	return -share * math.Log(share)
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
