package simd

import (
	"math"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/philox"
)

// NoiseBlock divides the length of Noise's output.
const NoiseBlock = 32

// Noise fills out with id's blocks of a key, 16 bits at a time.
func (k *Kernels) Noise(out []uint16, keys *philox.RoundKeys, id uint32) {
	if vectored(k.noise != nil, len(out)) > 0 {
		k.noise(first(out), len(out), ref((*[20]uint32)(keys)), id)
		return
	}
	stream, words := keys.Key().Stream(id), hostmem.As[uint64](out)
	for i := range words {
		words[i] = stream.Uint64()
	}
}

// Activate sets out to +0 where noise is below threshold, and elsewhere to gain·LeakyReLU(in), with
// the sign bit set for every input that is not positive.
func (k *Kernels) Activate(out, in []float32, noise []uint16, threshold uint32, gain, slope float32) {
	done := vectored(k.activate != nil, len(in))
	if done > 0 {
		k.activate(first(out), first(in), first(noise), done, threshold, gain, slope)
	}
	for i := done; i < len(in); i++ {
		switch x := in[i]; {
		case uint32(noise[i]) < threshold:
			out[i] = 0
		case x <= 0:
			out[i] = math.Float32frombits(math.Float32bits(x*slope*gain) | 1<<31)
		default:
			out[i] = x * gain
		}
	}
}

// ActivateBackward multiplies dOut by the slope that Activate's out implies.
func (k *Kernels) ActivateBackward(dIn, dOut, out []float32, gain, slope float32) {
	done := vectored(k.activateBackward != nil, len(out))
	if done > 0 {
		k.activateBackward(first(dIn), first(dOut), first(out), done, gain, gain*slope)
	}
	for i := done; i < len(out); i++ {
		switch bits := math.Float32bits(out[i]); {
		case bits == 0:
			dIn[i] = 0
		case bits>>31 == 1:
			dIn[i] = dOut[i] * (gain * slope)
		default:
			dIn[i] = dOut[i] * gain
		}
	}
}

// ExpBlock divides the length of Exp's argument.
const ExpBlock = 8

// leastExponent keeps results, and their shares of a sum, clear of the slow subnormal numbers.
const leastExponent = -70

// Exp replaces each x, which is not positive, with e^x, or with 0 if it is below leastExponent.
func (k *Kernels) Exp(x []float32) {
	if vectored(k.exp != nil, len(x)) > 0 {
		k.exp(first(x), len(x), leastExponent)
		return
	}
	for i, exponent := range x {
		x[i] = float32(math.Exp(float64(exponent)))
		if exponent < leastExponent {
			x[i] = 0
		}
	}
}

// Adam holds the constants of one step; Rest1 and Rest2 are 1-Beta1 and 1-Beta2, rounded only once.
type Adam struct {
	Beta1, Rest1, Beta2, Rest2, Epsilon, StepSize, Correction float32
}

// Adam updates parameters p and moments m and v from gradients g.
func (k *Kernels) Adam(p, g, m, v []float32, a Adam) {
	done := vectored(k.adam != nil, len(p))
	if done > 0 {
		k.adam(first(p), first(g), first(m), first(v), done, a.Beta1, a.Rest1, a.Beta2, a.Rest2, a.Epsilon, a.StepSize, a.Correction)
	}
	for i := done; i < len(p); i++ {
		m[i] = a.Beta1*m[i] + a.Rest1*g[i]
		v[i] = a.Beta2*v[i] + a.Rest2*(g[i]*g[i])
		p[i] -= a.StepSize * (m[i] / (float32(math.Sqrt(float64(v[i])))*a.Correction + a.Epsilon))
	}
}
