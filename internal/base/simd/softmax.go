package simd

import "math"

// Lists are the edges of some destinations: from Offsets[i] to Offsets[i+1] are those of the i-th, which has at least one.
// A table of edges, or of destinations, starts with the first of them and has a column for each head.
type Lists struct {
	Offsets []int32
	Heads   int
}

// each visits the columns from a head on, for every destination. The edges' part of a column is from to to, in steps of Heads.
func (l Lists) each(head int, visit func(own, from, to int)) {
	for h := head; h < l.Heads; h++ {
		for i := range len(l.Offsets) - 1 {
			visit(i*l.Heads+h, int(l.Offsets[i]-l.Offsets[0])*l.Heads+h, int(l.Offsets[i+1]-l.Offsets[0])*l.Heads)
		}
	}
}

// Softmax sets weights to the softmax of LeakyReLU(score + own) over each destination's edges, and scores to the same,
// but negated where that sum is not positive. Weights is as long as scores, and then has zeros up to a multiple of ExpBlock.
func (k *Kernels) Softmax(weights, scores, own []float32, l Lists, slope float32) {
	done, dsts := inFours(k.exponents4 != nil, l.Heads), len(l.Offsets)-1
	for h := 0; h < done; h += 4 {
		k.exponents4(ref(&weights[h]), ref(&scores[h]), ref(&own[h]), first(l.Offsets), dsts, l.Heads, slope)
	}
	l.each(done, func(i, from, to int) { exponents(weights[from:to], scores[from:to], own[i], l.Heads, slope) })
	k.Exp(weights)
	for h := 0; h < done; h += 4 {
		k.shares4(ref(&scores[h]), ref(&weights[h]), first(l.Offsets), dsts, l.Heads)
	}
	l.each(done, func(_, from, to int) { shares(scores[from:to], weights[from:to], l.Heads) })
}

// exponents adds own to one head's scores, and sets exps to their LeakyReLU less its largest.
func exponents(exps, scores []float32, own float32, stride int, slope float32) {
	largest := float32(math.Inf(-1))
	for i := 0; i < len(scores); i += stride {
		scores[i] += own
		exps[i] = max(scores[i], slope*scores[i])
		largest = max(largest, exps[i])
	}
	for i := 0; i < len(scores); i += stride {
		exps[i] -= largest
	}
}

func shares(scores, exps []float32, stride int) {
	var total float32
	for i := 0; i < len(scores); i += stride {
		total += exps[i]
	}
	for i := 0; i < len(scores); i += stride {
		var sign uint32
		if scores[i] <= 0 {
			sign = signBit
		}
		exps[i] /= total
		scores[i] = math.Float32frombits(math.Float32bits(exps[i]) | sign)
	}
}

// SoftmaxBackward turns d from the gradient of the weights into that of the scores, and sets dOwn. Saved are Softmax's scores.
// Where all of a destination's edges are on one slope, its own score shifts them alike, and dOwn is exactly 0:
// Adam would magnify the rounding.
func (k *Kernels) SoftmaxBackward(d, dOwn, saved []float32, l Lists, slope float32) {
	done := inFours(k.softmaxBackward4 != nil, l.Heads)
	for h := 0; h < done; h += 4 {
		k.softmaxBackward4(ref(&d[h]), ref(&dOwn[h]), ref(&saved[h]), first(l.Offsets), len(l.Offsets)-1, l.Heads, -slope)
	}
	l.each(done, func(i, from, to int) { dOwn[i] = softmaxBackward(d[from:to], saved[from:to], l.Heads, slope) })
}

func softmaxBackward(d, saved []float32, stride int, slope float32) (total float32) {
	var mean float32
	for i := 0; i < len(d); i += stride {
		mean += float32(Magnitude(saved[i]) * d[i])
	}
	// These also undo the sign of a saved weight. A branch would be mispredicted for every other edge.
	slopes, seen := [2]float32{1, -slope}, [2]bool{}
	for i := 0; i < len(d); i += stride {
		negative := math.Float32bits(saved[i]) >> 31
		d[i] = float32(saved[i] * (d[i] - mean) * slopes[negative])
		seen[negative], total = true, total+d[i]
	}
	if seen != [2]bool{true, true} {
		return 0
	}
	return total
}

// Magnitude clears the sign.
func Magnitude(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ signBit) }
