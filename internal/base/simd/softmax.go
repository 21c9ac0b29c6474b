package simd

import "math"

// Softmax replaces scores, which are [edges, heads] with at least one edge, with each head's softmax of LeakyReLU(score + own[head]),
// negated where that sum is not positive. It works in scratch: as long, and then zeros up to a multiple of ExpBlock.
func (k *Kernels) Softmax(scores, own, scratch []float32, slope float32) {
	heads, done := len(own), 0
	for ; k.exponents4 != nil && done+4 <= heads; done += 4 {
		k.exponents4(ref(&scratch[done]), ref(&scores[done]), ref(&own[done]), len(scores)/heads, heads, slope)
	}
	for h := done; h < heads; h++ {
		exponents(scratch[h:], scores[h:], own[h], heads, slope)
	}
	k.Exp(scratch)
	for h := 0; h < done; h += 4 {
		k.shares4(ref(&scores[h]), ref(&scratch[h]), len(scores)/heads, heads)
	}
	for h := done; h < heads; h++ {
		shares(scores[h:], scratch[h:], heads)
	}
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
			sign = 1 << 31
		}
		scores[i] = math.Float32frombits(math.Float32bits(exps[i]/total) | sign)
	}
}
