package simd

import "github.com/klauspost/cpuid/v2"

// assemblySets has NEON, which every arm64 processor runs. Its products in bfloat16 are the portable ones,
// and so are those in int8 on a core without the dot product instructions of Armv8.2.
func assemblySets() []*Kernels {
	k := vectors256("neon", "NEON")
	if cpuid.CPU.Supports(cpuid.ASIMDDP) {
		k.tilings[Quads] = []tiling{{TileCols, [TileRows]tileKernel{
			tile1QuadsNEON, tile2QuadsNEON, tile3QuadsNEON, tile4QuadsNEON, tile5QuadsNEON, tile6QuadsNEON,
		}}}
		k.quantize, k.codes = quantizeNEON, codes{lowest: -128, largestWeight: 127}
	}
	return []*Kernels{&k}
}
