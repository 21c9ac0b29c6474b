//go:build amd64 || arm64

package simd

// vectors256 is what AVX2 and NEON have in common: kernels on 8 lanes, which are one register of AVX2 or two of NEON.
func vectors256(name, title string) Kernels {
	k := Kernels{
		name: name, title: title, codes: unsignedCodes,
		spread16: spread16V256, spread6: spread6V256, transpose8: transpose8V256,
		dot: dotV256, dotParts: dotPartsV256, dotFours: dotFoursV256, dot4: []dot4Kernel{dot4x1V256, dot4x2V256, dot4x3V256},
		combine: combineV256, combine4: combine4V256, combineParts: combinePartsV256,
		exponents4: exponents4V256, shares4: shares4V256, softmaxBackward4: softmaxBackward4V256,
		noise: noiseV256, exp: expV256, activate: activateV256, activateBackward: activateBackwardV256, adam: adamV256,
		decodeHalves: decodeHalvesV256, encodeHalves: encodeHalvesV256, decodeBFloat16: decodeBFloat16V256, decodeEighths: decodeEighthsV256,
		touch: touch, touchEach: touchEach, touchRows: touchRows, stream: streamV256,
	}
	k.tilings[Floats] = []tiling{{TileCols, [TileRows]tileKernel{
		tile1V256, tile2V256, tile3V256, tile4V256, tile5V256, tile6V256,
	}}}
	return k
}
