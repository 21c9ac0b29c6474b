// A grid's threads, run as fibers: what launch.cpp starts and what intrinsics.h is made of.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace emulated {

struct Kernel {
  const char *name;
  void (*run)(const void *arguments);
  size_t argument_bytes;
  unsigned max_threads;
};

bool register_kernel(const Kernel &kernel);

void run_grid(const Kernel &kernel, dim3 grid, dim3 block, const void *arguments);

// sync_block waits for the block's other threads.
void sync_block();

// The values that the lanes of a warp brought to one meeting, and which lanes came.
struct Meeting {
  uint64_t values[32];
  unsigned present;
};

// Only synchronising orders the lanes' accesses to memory.
enum Operation { synchronising, shuffling, voting, matching };

// meet waits for the lanes in mask, which must all come for the same operation or have returned.
const Meeting &meet(unsigned mask, Operation operation, uint64_t value);

int lane_id();

// shared_memory returns the block's array for one declaration, which is NaN at first.
void *shared_memory(const void *declaration, size_t bytes);

// expect_mapped ends the process if a GPU could not address the memory.
void expect_mapped(const void *address);

}  // namespace emulated
