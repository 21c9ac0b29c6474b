// Kernels are compiled with ThreadSanitizer's instrumentation, whose calls end here in place of its runtime.
#include "races.h"

#include <dlfcn.h>

#include <cstdio>
#include <set>
#include <vector>

#include "emulator.h"

// The linker defines these as the bounds of this library, where the kernels' constants and threadIdx are.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace emulated::races {
namespace {

struct Access {
  const Operation *operation;  // null if there was none
  Thread thread;
  uint32_t code;  // the offset in this library, or 0 for an access by_operation
  Kind kind;
};

using Operations = std::set<const Operation *>;

// A Cell is the history of some bytes: the last write, and enough of the later reads to find any race with them.
struct Cell {
  Access write;
  // These are of the last operation that read: one read, and the concurrent one that is farthest from it.
  Access read, far_read;
  // These read earlier, on other streams, and are not known to have ended before it.
  const Operations *other_readers;
};

// A page has one cell at first, and splits them as far as its accesses need.
struct Page {
  size_t cell_bytes = page_bytes;
  std::vector<Cell> cells{1};
};

std::map<uintptr_t, Page> pages;

struct {
  uintptr_t number;
  Page *page;
} recent_pages[256];

thread_local const Operation *performed;
Thread resumed;
Range resumed_stack, resumed_arguments;

bool writes(Kind kind) { return kind != Kind::read && kind != Kind::relaxed_read; }

bool is_relaxed(Kind kind) { return kind != Kind::read && kind != Kind::write; }

enum Distance { same_thread, lanes, warps, blocks, streams };

Distance distance(const Access &a, const Access &b) {
  if (a.operation != b.operation) return streams;
  if (a.thread.block != b.thread.block) return blocks;
  if (a.thread.index / 32 != b.thread.index / 32) return warps;
  return a.thread.index != b.thread.index ? lanes : same_thread;
}

bool precedes(const Operation &earlier, const Operation &later) {
  return earlier.stream == later.stream || later.before.includes(earlier.stream, earlier.position);
}

bool precedes(const Access &earlier, const Access &later) {
  if (!earlier.operation) return true;
  const bool past_barrier = earlier.thread.barriers < later.thread.barriers;
  switch (distance(earlier, later)) {
    case same_thread: return true;
    case lanes: return past_barrier || earlier.thread.warp_barriers < later.thread.warp_barriers;
    case warps: return past_barrier;
    case blocks: return false;
    default: return precedes(*earlier.operation, *later.operation);
  }
}

// source_of lists the line of some code, and those that it is inlined into.
std::string source_of(uint32_t code) {
  Dl_info library;
  if (code == 0 || !dladdr(__ehdr_start, &library)) return "";
  char text[4096];
  snprintf(text, sizeof text, "addr2line --inlines --basenames --exe '%s' %x", library.dli_fname, code - 1);
  FILE *output = popen(text, "r");
  std::string lines;
  while (output && fscanf(output, "%200s%*[^\n]", text) == 1) lines += std::string(lines.empty() ? " at " : " in ") + text;
  if (output) pclose(output);
  return lines;
}

std::string describe(const Access &access) {
  return "\n  " + access.operation->name + (writes(access.kind) ? " writes" : " reads") + source_of(access.code);
}

void check(const Access &earlier, const Access &later) {
  if (precedes(earlier, later)) return;
  const bool disagree = later.kind == Kind::disagreeing_write && writes(earlier.kind);
  if (earlier.operation == later.operation && is_relaxed(earlier.kind) && is_relaxed(later.kind) && !disagree) return;
  static const std::string names[] = {"", "lanes", "warps", "blocks", "streams"};
  fault(("a data race between " + names[distance(earlier, later)]).c_str(), (describe(earlier) + describe(later)).c_str());
}

// readers_beside returns the operations that have read a cell and may still be running when another reads it.
const Operations *readers_beside(const Cell &cell, const Operation &reader) {
  static std::set<Operations> distinct;
  Operations running;
  if (cell.read.operation && !precedes(*cell.read.operation, reader)) running.insert(cell.read.operation);
  if (cell.other_readers) {
    for (const Operation *other : *cell.other_readers) {
      if (!precedes(*other, reader)) running.insert(other);
    }
  }
  return running.empty() ? nullptr : &*distinct.insert(std::move(running)).first;
}

void note_read(Cell &cell, const Access &read) {
  if (cell.read.operation != read.operation) {
    cell = {cell.write, read, {}, readers_beside(cell, *read.operation)};
  } else if (precedes(cell.read, read)) {
    cell.read = read;
  } else if (precedes(cell.far_read, read) || distance(cell.read, read) > distance(cell.read, cell.far_read)) {
    cell.far_read = read;
  }
}

void note_write(Cell &cell, const Access &write) {
  check(cell.read, write);
  check(cell.far_read, write);
  if (cell.other_readers) {
    for (const Operation *other : *cell.other_readers) check({other, {}, 0, Kind::read}, write);
  }
  cell = {write, {}, {}, nullptr};
}

// page_of returns an address's page, whose cells then do not cross the bounds.
Page &page_of(uintptr_t from, uintptr_t to) {
  const uintptr_t number = from / page_bytes;
  auto &recent = recent_pages[number % std::size(recent_pages)];
  if (recent.number != number) recent = {number, &pages[number]};
  Page &page = *recent.page;
  if (const size_t alignment = (from | to) & -(from | to); alignment < page.cell_bytes) {
    std::vector<Cell> split;
    split.reserve(page_bytes / alignment);
    for (const Cell &cell : page.cells) split.insert(split.end(), page.cell_bytes / alignment, cell);
    page = {alignment, std::move(split)};
  }
  return page;
}

void note(const void *address, size_t bytes, const Access &access) {
  for (uintptr_t at = uintptr_t(address), end = at + bytes; at < end;) {
    const uintptr_t to = std::min(end, (at / page_bytes + 1) * page_bytes);
    Page &page = page_of(at, to);
    for (Cell *cell = &page.cells[at % page_bytes >> __builtin_ctzl(page.cell_bytes)]; at < to; at += page.cell_bytes, cell++) {
      check(cell->write, access);
      writes(access.kind) ? note_write(*cell, access) : note_read(*cell, access);
    }
  }
}

bool holds(Range range, const void *address) { return uintptr_t(address) - uintptr_t(range.start) < range.bytes; }

}  // namespace

void Clock::include(int stream, size_t position) {
  if (enabled) positions[stream] = std::max(positions[stream], position);
}

void Clock::include(const Clock &other) {
  for (const auto &[stream, position] : other.positions) include(stream, position);
}

bool Clock::includes(int stream, size_t position) const {
  const auto known = positions.find(stream);
  return known != positions.end() && known->second >= position;
}

const Operation *remember(const std::string &name, int stream, size_t position, const Clock &before) {
  return enabled ? new Operation{name, stream, position, before} : nullptr;
}

void perform(const Operation *operation) { performed = operation; }

void resume(const Thread &thread, Range stack, Range arguments) {
  resumed = thread;
  resumed_stack = stack;
  resumed_arguments = arguments;
}

void by_thread(const void *address, size_t bytes, Kind kind, const void *code) {
  if (holds(resumed_stack, address) || holds(resumed_arguments, address)) return;
  if (holds({__ehdr_start, size_t(_end - __ehdr_start)}, address) || !performed) return;
  note(address, bytes, {performed, resumed, uint32_t(static_cast<const char *>(code) - __ehdr_start), kind});
}

void by_operation(const void *address, size_t bytes, Kind kind) {
  if (performed) note(address, bytes, {performed, {}, 0, kind});
}

void forget(const void *address, size_t bytes) {
  if (!enabled) return;
  const auto end = pages.lower_bound((uintptr_t(address) + bytes + page_bytes - 1) / page_bytes);
  for (auto page = pages.lower_bound(uintptr_t(address) / page_bytes); page != end; page = pages.erase(page)) {
    recent_pages[page->first % std::size(recent_pages)] = {};
  }
}

}  // namespace emulated::races

using emulated::races::by_thread;
using emulated::races::Kind;

// They are hidden, because a Go program that is built with -race has functions of the same names.
#define HOOK extern "C" [[gnu::visibility("hidden")]] void
#define HOOKS(kind, bytes)                                                                                                  \
  HOOK __tsan_##kind##bytes(void *address) { by_thread(address, bytes, Kind::kind, __builtin_return_address(0)); }         \
  HOOK __tsan_unaligned_##kind##bytes(void *address) { by_thread(address, bytes, Kind::kind, __builtin_return_address(0)); }

HOOKS(read, 1) HOOKS(read, 2) HOOKS(read, 4) HOOKS(read, 8) HOOKS(read, 16)
HOOKS(write, 1) HOOKS(write, 2) HOOKS(write, 4) HOOKS(write, 8) HOOKS(write, 16)
HOOK __tsan_read_range(void *address, size_t bytes) { by_thread(address, bytes, Kind::read, __builtin_return_address(0)); }
HOOK __tsan_write_range(void *address, size_t bytes) { by_thread(address, bytes, Kind::write, __builtin_return_address(0)); }
HOOK __tsan_init() {}
