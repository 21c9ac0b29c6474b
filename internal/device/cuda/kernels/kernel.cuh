// What every kernel source begins with. The emulator's intrinsics.h has its own form of the part for nvcc.
#pragma once

#ifdef __CUDACC__

// KERNEL declares an entry point, whose one parameter is the struct a. The compiler keeps its registers
// low enough for min_blocks blocks of max_threads to share a multiprocessor.
#define KERNEL(name, Arguments, max_threads, min_blocks) \
  extern "C" __global__ void __launch_bounds__(max_threads, min_blocks) name(const __grid_constant__ Arguments a)

#define SHARED(type, name, count) __shared__ __align__(16) type name[count]

// These mark races that are intended: a read beside other threads' atomics, and a write whose value other threads write too.
#define READ_STALE(place) (place)
#define WRITE_SAME(place, value) ((place) = (value))

__device__ __forceinline__ void prefetch(const void *address) { asm volatile("prefetch.L2 [%0];" ::"l"(address)); }

__device__ __forceinline__ void expect_mapped(const void *) {}

#endif

#define DEVICE __device__ __forceinline__

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xFFFFFFFF;

// These take blocks to have one dimension, and a whole number of warps.
DEVICE int lane() { return threadIdx.x % warp_size; }
DEVICE int warp_in_block() { return threadIdx.x / warp_size; }
DEVICE int warp_in_grid() { return blockIdx.x * (blockDim.x / warp_size) + warp_in_block(); }
DEVICE int warps_in_grid() { return gridDim.x * (blockDim.x / warp_size); }
