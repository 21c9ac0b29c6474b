package simd

// The functions of this file take whole vectors only, and return how many elements those were.
// Package dtype does the rest, and gets the same bits.

// longestCall keeps a call of memory-bound assembly under a millisecond.
const longestCall = 1 << 18

func inPieces(present bool, n int, convert func(at, count int)) int {
	done := vectored(present, n)
	for at := 0; at < done; at += longestCall {
		convert(at, min(longestCall, done-at))
	}
	return done
}

// DecodeHalves converts from float16.
func DecodeHalves(dst []float32, src []uint16) int {
	return inPieces(Best.decodeHalves != nil, len(src), func(at, count int) {
		Best.decodeHalves(ref(&dst[at]), ref(&src[at]), count)
	})
}

// EncodeHalves converts to float16.
func EncodeHalves(dst []uint16, src []float32) int {
	return inPieces(Best.encodeHalves != nil, len(src), func(at, count int) {
		Best.encodeHalves(ref(&dst[at]), ref(&src[at]), count)
	})
}

// DecodeBFloat16 converts from bfloat16.
func DecodeBFloat16(dst []float32, src []uint16) int {
	return inPieces(Best.decodeBFloat16 != nil, len(src), func(at, count int) {
		Best.decodeBFloat16(ref(&dst[at]), ref(&src[at]), count)
	})
}

// DecodeEighths converts from E4M3, and multiplies by scale.
func DecodeEighths(dst []float32, src []uint8, scale float32) int {
	return inPieces(Best.decodeEighths != nil, len(src), func(at, count int) {
		Best.decodeEighths(ref(&dst[at]), ref(&src[at]), count, 256*scale)
	})
}
