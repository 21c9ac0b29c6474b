// A kernel that only the emulator has, with which the tests show what the race checker catches.
#include "../kernels/kernel.cuh"

enum Access { read_then_write, write_then_read, write_in_shared_memory, atomic_sum, same_value, different_values };
enum Barrier { no_barrier, warp_barrier, block_barrier, shuffle };

struct PlantedRace {
  int *values;
  int other_thread, access, barrier;
};

// Thread 0 and one other thread of the grid use one value, on either side of a barrier.
KERNEL(planted_race, PlantedRace, 64, 1) {
  SHARED(int, in_block, 1);
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  int *const value = a.access == write_in_shared_memory ? in_block : a.values;
  for (const int turn : {0, a.other_thread}) {
    if (thread == turn) {
      if (a.access == atomic_sum) {
        atomicAdd(value, 1);
      } else if (a.access == same_value || a.access == different_values) {
        WRITE_SAME(*value, a.access == same_value ? 7 : thread + 1);
      } else if ((a.access == read_then_write) == (thread == 0)) {
        a.values[1] = *value;
      } else {
        *value = thread;
      }
    }
    if (a.barrier == warp_barrier) __syncwarp();
    if (a.barrier == block_barrier) __syncthreads();
    if (a.barrier == shuffle) __shfl_sync(all_lanes, thread, 0);
  }
}
