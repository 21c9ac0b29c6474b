// Streams and events. A stream does no work until something waits for it, and then no more than that
// needs, so a missing dependency gives a wrong result every time.
//
// Capture follows the driver's manual. Only the relaxed mode is emulated, and no capture may fork to another stream.
#include <signal.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "emulator.h"
#include "races.h"

using namespace emulated;

struct CUstream_st {
  int device, number;
  races::Clock waits_for;
  std::deque<std::function<void()>> pending;
  // Counts of work: given so far, done, waited for, and to be started even if nothing waits.
  size_t given = 0, done = 0, wanted = 0, urgent = 0;
  std::set<size_t> awaited;
  bool destroyed = false;
  std::optional<Graph> capture;
  bool capture_is_spoilt = false;
  std::condition_variable changed;
};

// A point in a stream's work; an event that was never recorded has no stream.
struct Point {
  std::shared_ptr<CUstream_st> stream;
  size_t position;
  races::Clock passed;
};

struct CUevent_st {
  int device;
  Point point;
  bool captured = false;  // it was last recorded in a capturing stream
  bool is_timed = false;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // set when the stream reaches the latest record
};

namespace {

constexpr std::chrono::milliseconds urgent_delay(2);

std::mutex state;
// What any of the host's threads has waited for counts as known to all of them.
races::Clock host_has_seen;
thread_local bool is_abandoned;  // of the stream that this thread serves
std::map<CUstream, std::shared_ptr<CUstream_st>> streams;
std::map<CUevent, std::unique_ptr<CUevent_st>> events;

// Go's signal handlers do not expect this thread.
void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigdelset(&signals, synchronous);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

void serve(std::shared_ptr<CUstream_st> stream) {
  block_signals();
  std::unique_lock lock(state);
  const auto is_wanted = [&] { return stream->done < stream->wanted; };
  while (!stream->destroyed || stream->done < stream->given) {
    if (is_wanted()) {
      const auto work = std::move(stream->pending.front());
      stream->pending.pop_front();
      const bool is_last = stream->done + 1 == stream->wanted;
      lock.unlock();
      work();
      if (is_last) open_memory(0);
      lock.lock();
      if (stream->awaited.erase(++stream->done)) stream->changed.notify_all();
    } else if (stream->done >= stream->urgent) {
      stream->changed.wait(lock);
    } else if (!stream->changed.wait_for(lock, urgent_delay, is_wanted)) {
      stream->wanted = stream->urgent;
    }
  }
}

// end_of needs the lock.
Point end_of(CUstream stream) {
  Point end{streams.at(stream), stream->given, stream->waits_for};
  end.passed.include(host_has_seen);
  end.passed.include(stream->number, stream->given);
  return end;
}

void reach(const Point &point) {
  if (!point.stream) return;
  std::unique_lock lock(state);
  if (point.stream->done >= point.position) return;
  point.stream->awaited.insert(point.position);
  point.stream->wanted = std::max(point.stream->wanted, point.position);
  point.stream->changed.notify_all();
  point.stream->changed.wait(lock, [&] { return point.stream->done >= point.position; });
}

void synchronise(const Point &point) {
  reach(point);
  std::lock_guard lock(state);
  host_has_seen.include(point.passed);
}

void add(CUstream stream, const std::string &name, std::function<void()> work, bool is_urgent) {
  std::lock_guard lock(state);
  stream->waits_for.include(host_has_seen);
  const races::Operation *operation = races::remember(name, stream->number, ++stream->given, stream->waits_for);
  stream->pending.push_back([operation, work = std::move(work)] {
    races::perform(operation);
    work();
  });
  if (is_urgent) {
    stream->urgent = stream->given;
    stream->changed.notify_all();
  }
}

bool read_event(CUevent event, CUevent_st *copy) {
  std::lock_guard lock(state);
  if (events.count(event) == 0) return false;
  *copy = *event;
  return true;
}

// is_captured is for a call that such an event does not allow, and so also spoils its capture.
bool is_captured(const CUevent_st &event) {
  if (event.captured) spoil_capture(event.point.stream.get());
  return event.captured;
}

}  // namespace

namespace emulated {

int stream_device(CUstream stream) {
  std::lock_guard lock(state);
  return streams.count(stream) ? stream->device : -1;
}

void give(CUstream stream, Work work) {
  {
    std::lock_guard lock(state);
    if (stream->capture) return stream->capture->nodes.push_back(std::move(work));
  }
  trace(work.call, work.detail.c_str());
  if (setting("IDLE", 0)) return;
  const std::string name = work.detail.empty() ? work.call : work.call + (" " + work.detail);
  const auto with_memory = [work = std::move(work)] {
    const auto lock = open_memory(work.devices);
    if (!is_abandoned) work.run();
  };
  add(stream, name, with_memory, false);
}

void enqueue(CUstream stream, std::function<void()> work) {
  if (spoil_capture(stream)) fault("nccl", "capturing a collective is not emulated");
  add(stream, "collective", std::move(work), true);
}

void abandon_stream() { is_abandoned = true; }

bool spoil_capture(CUstream stream) {
  std::lock_guard lock(state);
  return stream->capture_is_spoilt = stream->capture.has_value();
}

bool spoil_captures(int device) {
  std::lock_guard lock(state);
  bool any = false;
  for (const auto &[handle, stream] : streams) {
    if (stream->device == device && stream->capture) any = stream->capture_is_spoilt = true;
  }
  return any;
}

void finish_device(int device) {
  std::vector<Point> ends;
  {
    std::lock_guard lock(state);
    for (const auto &[handle, stream] : streams) {
      if (stream->device == device) ends.push_back(end_of(handle));
    }
  }
  for (const Point &end : ends) synchronise(end);
}

}  // namespace emulated

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int) {
  REQUIRE_CONTEXT(device);
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);  // there is no default stream to wait for
  const auto stream = std::make_shared<CUstream_st>();
  stream->device = device;
  std::lock_guard lock(state);
  static int made;
  stream->number = made++;
  streams[*handle = stream.get()] = stream;
  std::thread(serve, stream).detach();
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  REQUIRE_STREAM(stream);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);  // the others bind a capture to its thread
  std::lock_guard lock(state);
  REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture = Graph{device, {}};
  stream->capture_is_spoilt = false;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  REQUIRE_STREAM(stream);
  std::lock_guard lock(state);
  *graph = nullptr;
  REQUIRE(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  Graph captured = std::move(*stream->capture);
  stream->capture.reset();
  REQUIRE(!stream->capture_is_spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  *graph = keep_graph(std::move(captured));
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  REQUIRE_STREAM(stream);
  REQUIRE(!spoil_capture(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  std::lock_guard lock(state);
  stream->destroyed = true;
  stream->wanted = stream->given;
  stream->changed.notify_all();
  streams.erase(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  REQUIRE_STREAM(stream);
  REQUIRE(!spoil_capture(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  trace("synchronise", "stream");
  std::unique_lock lock(state);
  const Point end = end_of(stream);
  lock.unlock();
  synchronise(end);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  REQUIRE_STREAM(stream);
  REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_INVALID_VALUE);
  CUevent_st known;
  REQUIRE(read_event(event, &known), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(!is_captured(known), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  REQUIRE(!known.point.stream || !spoil_capture(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  add(stream, "wait", [point = known.point] { reach(point); }, false);
  std::lock_guard lock(state);
  stream->waits_for.include(known.point.passed);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
  REQUIRE_CONTEXT(device);
  REQUIRE((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, CUDA_ERROR_INVALID_VALUE);
  *handle = new CUevent_st{device, {}, false, (flags & CU_EVENT_DISABLE_TIMING) == 0, {}};
  std::lock_guard lock(state);
  events[*handle].reset(*handle);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  REQUIRE_CONTEXT(device);
  std::lock_guard lock(state);
  REQUIRE(events.erase(event) == 1, CUDA_ERROR_INVALID_HANDLE);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  REQUIRE_STREAM(stream);
  CUevent_st known;
  if (read_event(event, &known) && known.is_timed) {
    known.time = std::make_shared<std::chrono::steady_clock::time_point>();
    add(stream, "recording the time", [time = known.time] { *time = std::chrono::steady_clock::now(); }, false);
  }
  std::lock_guard lock(state);
  REQUIRE(events.count(event) && event->device == device, CUDA_ERROR_INVALID_HANDLE);
  event->point = end_of(stream);
  event->time = known.time;
  event->captured = stream->capture.has_value();
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  CUevent_st known;
  REQUIRE(read_event(event, &known), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(!is_captured(known), CUDA_ERROR_CAPTURED_EVENT);
  std::lock_guard lock(state);
  if (known.point.stream && known.point.stream->done < known.point.position) return CUDA_ERROR_NOT_READY;
  host_has_seen.include(known.point.passed);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  REQUIRE_CONTEXT(device);
  CUevent_st first, last;
  REQUIRE(read_event(start, &first) && read_event(end, &last) && first.time && last.time, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(!is_captured(first) && !is_captured(last), CUDA_ERROR_CAPTURED_EVENT);
  std::lock_guard lock(state);
  for (const Point &point : {first.point, last.point}) {
    if (point.stream->done < point.position) return CUDA_ERROR_NOT_READY;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  REQUIRE_CONTEXT(device);
  CUevent_st known;
  REQUIRE(read_event(event, &known), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(!is_captured(known), CUDA_ERROR_CAPTURED_EVENT);
  trace("synchronise", "event");
  synchronise(known.point);
  return CUDA_SUCCESS;
}
