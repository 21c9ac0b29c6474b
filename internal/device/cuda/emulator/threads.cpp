// Blocks run one after another. A thread runs until it must wait for others, so a missing barrier shows,
// and the order of blocks, warps and lanes is reversed in some launches, so a dependence on it does.
#include "threads.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstring>
#include <random>
#include <vector>

#include "emulator.h"
#include "races.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulated {
namespace {

constexpr int max_threads = 1024, warp_size = 32;
constexpr size_t stack_bytes = 256 << 10, shared_limit = 48 << 10;

enum class State { runnable, at_meeting, at_barrier, returned };

using Place = void *[5];

struct Fiber {
  Place place;
  bool started;
  State state;
  uint3 index;
  unsigned mask;
  Operation operation;
  uint64_t value;
  const Meeting *meeting;
  races::Range stack;
  races::Thread thread;
};

struct Shared {
  const void *declaration;
  size_t bytes;
  void *memory;
};

Fiber fibers[max_threads], *running;
Place scheduler;
const Kernel *kernel;
const void *arguments;
std::vector<Shared> shared;
bool reversed;

// The compiler's own jumps cost nanoseconds, where swapcontext makes a system call.
[[gnu::noinline, noreturn]] void jump(Place to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void pause(State state) {
  running->state = state;
  if (!__builtin_setjmp(running->place)) jump(scheduler);
}

void live() {
  for (;;) {
    kernel->run(arguments);
    pause(State::returned);
  }
}

[[gnu::noinline]] void start(Fiber &fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {const_cast<void *>(fiber.stack.start), 0, fiber.stack.bytes};
  makecontext(&context, live, 0);
  fiber.started = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(Fiber &fiber) {
  running = &fiber;
  threadIdx = fiber.index;
  if (!fiber.started) {
    // The offset keeps the fibers' frames out of each other's cache sets.
    const size_t bytes = stack_bytes + (&fiber - fibers) % 64 * 320;
    fiber.stack = {mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes};
  }
  if (races::enabled) races::resume(fiber.thread, fiber.stack, {arguments, kernel->argument_bytes});
  if (__builtin_setjmp(scheduler)) return;
  if (!running->started) start(*running);
  jump(running->place);
}

size_t in_order(size_t i, size_t count) { return reversed ? count - 1 - i : i; }

// convene lets the lanes that a lane waits for go on, if they have all come.
bool convene(Fiber *warp, int lanes, const Fiber &first, Meeting &meeting) {
  meeting.present = 0;
  for (int lane = 0; lane < lanes; lane++) {
    const Fiber &other = warp[lane];
    if (!(first.mask >> lane & 1) || other.state == State::returned) continue;
    if (other.state != State::at_meeting || other.mask != first.mask) return false;
    if (other.operation != first.operation) fault(kernel->name, "a warp's lanes met in different operations");
    meeting.present |= 1u << lane;
    meeting.values[lane] = other.value;
  }
  for (int lane = 0; lane < lanes; lane++) {
    if (meeting.present >> lane & 1) {
      warp[lane].state = State::runnable;
      warp[lane].meeting = &meeting;
    }
  }
  return true;
}

// run_warp returns when every lane has returned or is at the block's barrier.
void run_warp(Fiber *warp, int lanes) {
  static Meeting meetings[warp_size];
  for (bool waiting = true; waiting;) {
    for (int i = 0; i < lanes; i++) {
      if (Fiber &fiber = warp[in_order(i, lanes)]; fiber.state == State::runnable) resume(fiber);
    }
    waiting = false;
    bool convened = false;
    for (int lane = 0; lane < lanes; lane++) {
      if (warp[lane].state != State::at_meeting) continue;
      waiting = true;
      convened |= convene(warp, lanes, warp[lane], meetings[lane]);
    }
    if (waiting && !convened) fault(kernel->name, "a lane waits for one that never comes");
  }
}

void refresh(const Shared &array) {
  memset(array.memory, 0xFF, array.bytes);
  races::forget(array.memory, array.bytes);
}

void run_block(uint32_t block, int threads) {
  for (const Shared &array : shared) refresh(array);
  for (int thread = 0; thread < threads; thread++) fibers[thread].thread = {block, uint32_t(thread), 0, 0};
  const int warps = (threads + warp_size - 1) / warp_size;
  for (int returned = 0; returned < threads;) {
    for (int thread = 0; thread < threads; thread++) fibers[thread].state = State::runnable;
    for (int i = 0; i < warps; i++) {
      const int first = in_order(i, warps) * warp_size;
      run_warp(fibers + first, std::min(warp_size, threads - first));
    }
    for (int thread = 0; thread < threads; thread++) returned += fibers[thread].state == State::returned;
    if (returned > 0 && returned < threads) fault(kernel->name, "only some of a block's threads reached __syncthreads");
  }
}

uint3 position(size_t i, dim3 size) {
  return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

}  // namespace

void run_grid(const Kernel &launched, dim3 grid, dim3 block, const void *launched_with) {
  static std::mt19937 orders;
  reversed = orders() & 1;
  kernel = &launched;
  arguments = launched_with;
  gridDim = grid;
  blockDim = block;
  const int threads = block.x * block.y * block.z;
  for (int thread = 0; thread < threads; thread++) fibers[thread].index = position(thread, block);
  const size_t blocks = size_t(grid.x) * grid.y * grid.z;
  for (size_t i = 0; i < blocks; i++) {
    blockIdx = position(in_order(i, blocks), grid);
    run_block(i, threads);
  }
  for (const Shared &array : shared) free(array.memory);
  shared.clear();
}

void sync_block() {
  running->thread.barriers++;
  pause(State::at_barrier);
}

int lane_id() { return (running - fibers) % warp_size; }

const Meeting &meet(unsigned mask, Operation operation, uint64_t value) {
  if (!(mask >> lane_id() & 1)) fault(kernel->name, "a lane is not in its own mask");
  running->thread.warp_barriers += operation == synchronising;
  running->mask = mask;
  running->operation = operation;
  running->value = value;
  pause(State::at_meeting);
  return *running->meeting;
}

void *shared_memory(const void *declaration, size_t bytes) {
  size_t total = bytes;
  for (const Shared &array : shared) {
    if (array.declaration == declaration) return array.memory;
    total += array.bytes;
  }
  if (total > shared_limit) fault(kernel->name, "more than 48 KiB of shared memory");
  void *memory;
  if (posix_memalign(&memory, races::page_bytes, bytes) != 0) fault(kernel->name, "no memory for a shared array");
  refresh(shared.emplace_back(Shared{declaration, bytes, memory}));
  return memory;
}

}  // namespace emulated
