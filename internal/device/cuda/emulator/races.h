// The race checker, which EMULATED_GPU_SANITIZE=races builds in. It ends the process when two accesses to a byte,
// of which one writes, are not ordered by a barrier, a stream or an event. The order in which they ran does not matter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace emulated::races {

#ifdef CHECK_RACES
constexpr bool enabled = true;
#else
constexpr bool enabled = false;
#endif

// A Clock has, for each stream, the position up to which its work is known to be over.
class Clock {
 public:
  void include(int stream, size_t position);
  void include(const Clock &other);
  bool includes(int stream, size_t position) const;

 private:
  std::map<int, size_t> positions;
};

// An Operation is one piece of a stream's work, such as a launch or a copy.
struct Operation {
  std::string name;
  int stream;
  size_t position;
  Clock before;
};

// remember returns a copy that lasts, or null if races are not checked.
const Operation *remember(const std::string &name, int stream, size_t position, const Clock &before);

// perform says which operation the calling thread now runs, if any.
void perform(const Operation *operation);

// A Thread is one of a launch's, with the number of block and warp barriers that it has passed.
struct Thread {
  uint32_t block, index, barriers, warp_barriers;
};

struct Range {
  const void *start;
  size_t bytes;
};

// resume says which thread makes the accesses that follow. Its stack and its arguments are not checked.
void resume(const Thread &thread, Range stack, Range arguments);

enum class Kind : uint8_t {
  read,
  write,
  // These do not conflict with each other within a launch.
  relaxed_read,
  relaxed_write,
  // This is a relaxed write that changes the value, where the launch's other writers must agree with it.
  disagreeing_write,
};

// The rest needs the lock of open_memory.

// by_thread checks an access that a kernel's code makes.
void by_thread(const void *address, size_t bytes, Kind kind, const void *code);

// by_operation checks an access of a copy, a fill, a matrix multiplication or a collective.
void by_operation(const void *address, size_t bytes, Kind kind);

// The history of accesses is kept in pages of this size.
constexpr size_t page_bytes = 1024;

// forget drops the history of the pages that hold some bytes.
void forget(const void *address, size_t bytes);

}  // namespace emulated::races
