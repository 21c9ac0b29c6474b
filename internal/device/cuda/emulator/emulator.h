// What the emulated driver offers to the other stand-ins, and its parts to each other.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace emulated {

constexpr int max_devices = 8;

// setting returns the number in the environment variable EMULATED_GPU_<name>.
long long setting(const char *name, long long otherwise);

// trace appends a line to the file that EMULATED_GPU_TRACE names.
void trace(const char *call, const char *detail = "");

// refuse says on standard error what the caller did wrong, and returns the status.
template <class Status>
Status refuse(Status status, const char *call, const char *reason) {
  void complain(const char *call, const char *reason);
  complain(call, reason);
  return status;
}

// fault ends the process for a mistake in work that has begun, where a GPU would hang or corrupt memory.
[[noreturn]] void fault(const char *where, const char *reason);

// current_device returns the device of this thread's context, or -1 if it has none.
int current_device();

// peers_of has a bit for the device and for each peer whose memory it may use.
unsigned peers_of(int device);

// stream_device returns the device of a stream, or -1 if there is no such stream.
int stream_device(CUstream stream);

// reachable reports whether the bytes lie in one allocation that the device may use.
bool reachable(int device, const void *address, size_t bytes);

// Work is a kernel, a product, a copy or a fill. It runs with the memory of a set of devices open.
struct Work {
  CUgraphNodeType node_type;
  const char *call;  // with detail, its line in the trace
  std::string detail;
  unsigned devices;
  std::function<void()> run;
};

// give traces work, which does not run before something waits for it. A stream that is capturing only keeps it.
void give(CUstream stream, Work work);

struct Graph {
  int device;
  std::vector<Work> nodes;
};

// keep_graph returns a handle for what was captured.
CUgraph keep_graph(Graph graph);

// spoil_capture is for a call that capture forbids. It invalidates the stream's capture, and reports whether there is one.
bool spoil_capture(CUstream stream);

// spoil_captures does so for all the streams of a device.
bool spoil_captures(int device);

// enqueue adds work that others may depend on unseen, as on a collective. It starts by itself within
// milliseconds, on its stream's own thread, and may block. It reaches device memory only through download and upload.
void enqueue(CUstream stream, std::function<void()> work);

// abandon_stream is for such work that was aborted. What follows it on its stream would read undefined values, which
// on a GPU may fault. That is no mistake in a job that has already failed, so the rest is dropped unchecked.
void abandon_stream();

// download and upload move bytes between memory that a device can reach and the caller's own.
void download(void *dst, const void *src, size_t bytes);
void upload(void *dst, const void *src, size_t bytes);

// finish_device runs all the work given to a device's streams.
void finish_device(int device);

// release_memory frees what was allocated in a device's context.
void release_memory(int device);

// Device memory is unmapped for the host. open_memory maps that of a set of devices, and returns the
// lock under which all emulated work runs. It stays mapped until the next call.
std::unique_lock<std::mutex> open_memory(unsigned devices);

}  // namespace emulated

#define REQUIRE(condition, status) \
  if (!(condition)) return emulated::refuse(status, __func__, "requires " #condition)

#define REQUIRE_CONTEXT(device)                  \
  const int device = emulated::current_device(); \
  if (device < 0) return emulated::refuse(CUDA_ERROR_INVALID_CONTEXT, __func__, "the thread has no current context")

#define REQUIRE_STREAM(stream) \
  REQUIRE_CONTEXT(device);     \
  REQUIRE(emulated::stream_device(stream) == device, CUDA_ERROR_INVALID_HANDLE)
