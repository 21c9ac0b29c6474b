package simd

import (
	"slices"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// assemblySets obeys GODEBUG=cpu.avx2=off and cpu.avx512f=off too.
func assemblySets() (sets []*Kernels) {
	if !cpu.X86.HasAVX2 || !cpuid.CPU.Supports(cpuid.FMA3, cpuid.F16C) {
		return nil
	}
	sets = append(sets, avx2())
	if cpuid.CPU.Supports(cpuid.AVXVNNI) {
		sets = append(sets, avxVNNI())
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW {
		sets = append(sets, avx512())
	}
	return sets
}

func avx2() *Kernels {
	k := vectors256("avx2", "AVX2")
	k.tilings[Pairs] = []tiling{{TileCols, [TileRows]tileKernel{
		tile1PairsAVX2, tile2PairsAVX2, tile3PairsAVX2, tile4PairsAVX2, tile5PairsAVX2, tile6PairsAVX2,
	}}}
	k.tilings[Quads] = []tiling{{TileCols, [TileRows]tileKernel{
		tile1QuadsAVX2, tile2QuadsAVX2, tile3QuadsAVX2, tile4QuadsAVX2, tile5QuadsAVX2, tile6QuadsAVX2,
	}}}
	k.quantize, k.codes = quantizeAVX2, narrowCodes
	return &k
}

func avxVNNI() *Kernels {
	k := avx2()
	k.name, k.title, k.codes = "avxvnni", "AVX-VNNI", unsignedCodes
	k.tilings[Quads] = []tiling{{TileCols, [TileRows]tileKernel{
		tile1QuadsAVXVNNI, tile2QuadsAVXVNNI, tile3QuadsAVXVNNI, tile4QuadsAVXVNNI, tile5QuadsAVXVNNI, tile6QuadsAVXVNNI,
	}}}
	return k
}

// avx512 also takes the extensions for bfloat16 and int8, where the processor has them.
func avx512() *Kernels {
	const wide = 4 * TileCols
	k := avx2()
	k.name, k.title = "avx512", "AVX-512"
	k.tilings[Floats] = slices.Insert(k.tilings[Floats], 0, tiling{wide, [TileRows]tileKernel{
		tile1AVX512, tile2AVX512, tile3AVX512, tile4AVX512, tile5AVX512, tile6AVX512,
	}})
	k.dot4 = append(k.dot4[:2], dot4x3AVX512, dot4x4AVX512, dot4x5AVX512, dot4x6AVX512)
	k.combine, k.combine4, k.spreadHalves, k.quantize = combineAVX512, combine4AVX512, spreadHalvesAVX512, quantizeAVX512
	if cpu.X86.HasAVX512BF16 {
		k.tilings[Pairs] = []tiling{{wide, [TileRows]tileKernel{
			tile1PairsAVX512, tile2PairsAVX512, tile3PairsAVX512, tile4PairsAVX512, tile5PairsAVX512, tile6PairsAVX512,
		}}, {TileCols, [TileRows]tileKernel{
			tile1PairsNarrowAVX512, tile2PairsNarrowAVX512, tile3PairsNarrowAVX512, tile4PairsNarrowAVX512, tile5PairsNarrowAVX512, tile6PairsNarrowAVX512,
		}}}
		k.spreadPairs, k.round, k.combine4Rounded = spreadPairsAVX512, roundAVX512, combine4RoundedAVX512
	}
	if cpu.X86.HasAVX512VNNI {
		k.tilings[Quads] = []tiling{{wide, [TileRows]tileKernel{
			tile1QuadsAVX512, tile2QuadsAVX512, tile3QuadsAVX512, tile4QuadsAVX512, tile5QuadsAVX512, tile6QuadsAVX512,
		}}, {TileCols, [TileRows]tileKernel{
			tile1QuadsNarrowAVX512, tile2QuadsNarrowAVX512, tile3QuadsNarrowAVX512, tile4QuadsNarrowAVX512, tile5QuadsNarrowAVX512, tile6QuadsNarrowAVX512,
		}}}
		k.codes = unsignedCodes
	}
	return k
}
