// Copying, prefix sums and numbering by first occurrence. No result depends on the order of the atomics.
#include "lists.cuh"

LIST_KERNEL(copy_lists, CopyJob) {
  const CopyJob &job = a.mine();
  for_each_item(job.count, [&](int i) { job.to[i] = job.from ? job.from[i] : HOLE; });
}

constexpr int warps_in_block = LIST_THREADS / warp_size, values_per_thread = SCAN_TILE / LIST_THREADS;

struct Sums {
  long long before, all;
};

// sum_over_block adds up one value of each thread.
DEVICE Sums sum_over_block(long long value) {
  SHARED(long long, warp_sums, warps_in_block);
  long long running = value;
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const long long lower = __shfl_up_sync(all_lanes, running, distance);
    if (lane() >= distance) running += lower;
  }
  if (lane() == warp_size - 1) warp_sums[warp_in_block()] = running;
  __syncthreads();
  Sums sums = {running - value, 0};
  for (int warp = 0; warp < warps_in_block; warp++) {
    if (warp < warp_in_block()) sums.before += warp_sums[warp];
    sums.all += warp_sums[warp];
  }
  __syncthreads();
  return sums;
}

// Only whole tiles have a later one that needs their sum.
LIST_KERNEL(sum_tiles, ScanJob) {
  const ScanJob &job = a.mine();
  for (int tile = blockIdx.x; tile < job.count / SCAN_TILE; tile += gridDim.x) {
    long long sum = 0;
    for (int i = threadIdx.x; i < SCAN_TILE; i += LIST_THREADS) sum += job.values[tile * SCAN_TILE + i];
    sum = sum_over_block(sum).all;
    if (threadIdx.x == 0) job.tile_sums[tile] = sum;
  }
}

// Each block adds up the tiles before its own, which costs less than another launch would.
LIST_KERNEL(scan_tiles, ScanJob) {
  const ScanJob &job = a.mine();
  long long earlier_tiles = 0;
  int unsummed = threadIdx.x;
  for (int tile = blockIdx.x; tile <= job.count / SCAN_TILE; tile += gridDim.x) {
    for (; unsummed < tile; unsummed += LIST_THREADS) earlier_tiles += job.tile_sums[unsummed];
    const int first = tile * SCAN_TILE + threadIdx.x * values_per_thread;
    int values[values_per_thread];
    long long own = 0;
#pragma unroll
    for (int i = 0; i < values_per_thread; i++) own += values[i] = first + i < job.count ? job.values[first + i] : 0;
    long long sum = tile > 0 ? sum_over_block(earlier_tiles).all : 0;
    sum += sum_over_block(own).before;
#pragma unroll
    for (int i = 0; i < values_per_thread; i++) {
      const int bounded = int(min(sum, 0x7FFFFFFFll));
      if (first + i <= job.count) job.values[first + i] = bounded;
      if (first + i == job.count && job.total) *job.total = bounded;
      sum += values[i];
    }
  }
}

constexpr unsigned long long empty = ~0ull;

DEVICE unsigned scramble(unsigned key) {
  key = (key ^ key >> 16) * 0x85EBCA6B;
  key = (key ^ key >> 13) * 0xC2B2AE35;
  return key ^ key >> 16;
}

// An entry keeps its key for good and its place only falls, so a stale read is safe, and it spares a
// popular key most of its atomics.
DEVICE unsigned enter(const UniqueJob &job, unsigned key, unsigned place) {
  const unsigned long long mine = static_cast<unsigned long long>(key) << 32 | place;
  for (unsigned entry = __umulhi(scramble(key), job.capacity);; entry = entry + 1 < job.capacity ? entry + 1 : 0) {
    unsigned long long found = READ_STALE(job.table[entry]);
    if (found == empty) found = atomicCAS(&job.table[entry], empty, mine);
    if (found == empty) return entry;
    if (found >> 32 != key) continue;
    if (mine < found) atomicMin(&job.table[entry], mine);
    return entry;
  }
}

LIST_KERNEL(enter_keys, UniqueJob) {
  const UniqueJob &job = a.mine();
  for_each_item(job.count, [&](int i) { job.numbers[i] = job.keys[i] == HOLE ? HOLE : int(enter(job, job.keys[i], i)); });
}

LIST_KERNEL(mark_first_keys, UniqueJob) {
  const UniqueJob &job = a.mine();
  for_each_item(job.count, [&](int i) {
    const int entry = job.numbers[i];
    const int first = i < job.kept ? i : entry == HOLE ? HOLE : int(unsigned(job.table[entry]));
    job.numbers[i] = first;
    job.ranks[i] = first == i;
  });
}

LIST_KERNEL(number_keys, UniqueJob) {
  const UniqueJob &job = a.mine();
  for_each_item(job.count, [&](int i) {
    const int first = job.numbers[i];
    if (first == HOLE) return;
    const int number = job.numbers[i] = job.ranks[first];
    if (first == i) job.distinct[number] = job.keys[i];
  });
}
