// A C interface to Gloo, which is C++. Each function that can fail returns null, or a message that
// lasts until the group's next call.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <string>
#include <system_error>
#include <vector>

#include <gloo/allreduce.h>
#include <gloo/context.h>
#include <gloo/transport/context.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/transport/tcp/pair.h>
#include <gloo/types.h>

namespace {

using Milliseconds = std::chrono::milliseconds;
using Transfer = std::unique_ptr<gloo::transport::UnboundBuffer>;

// Buffer is Go's device.Buffer.
struct Buffer {
  void* ptr;
  size_t size;
};

// Adopter reaches the protected members of a pair, as Gloo has no call that takes a connected socket.
struct Adopter : gloo::transport::tcp::Pair {
  static void adopt(gloo::transport::tcp::Pair& pair, int socket) {
    std::lock_guard<std::mutex> lock(pair.*&Adopter::m_);
    auto* device = pair.*&Adopter::device_;
    int& descriptor = pair.*&Adopter::fd_;
    const int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) throw std::system_error(errno, std::generic_category(), "copying a socket");
    if (descriptor >= 0) {  // the pair's own listening socket
      device->unregisterDescriptor(descriptor, &pair);
      ::close(descriptor);
    }
    descriptor = copy;
    pair.*&Adopter::peer_ = gloo::transport::tcp::Address::fromPeerName(copy);
    device->registerDescriptor(copy, EPOLLIN, &pair);
    (pair.*&Adopter::changeState)(CONNECTED);
  }
};

// Group is a context whose caller makes the connections.
struct Group : gloo::Context {
  using gloo::Context::Context;
  using gloo::Context::device_;
  using gloo::Context::transportContext_;
  std::string error;
  std::mutex pairs;  // an abort walks the pairs, and may come while they are made
};

using Handle = std::shared_ptr<Group>;

template <typename Work>
const char* attempt(Group& group, Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& e) {
    group.error = e.what();
    return group.error.c_str();
  }
}

// Gloo's thread inherits this mask. Go would let a SIGPIPE on that thread kill the process.
struct SignalsBlocked {
  sigset_t before;
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
};

void add(void* sum, const void* a, const void* b, size_t count) {
  for (size_t i = 0; i < count; i++) {
    static_cast<float*>(sum)[i] = static_cast<const float*>(a)[i] + static_cast<const float*>(b)[i];
  }
}

}  // namespace

extern "C" {

// group_new returns null if it fails. Gloo insists on listening, so it is given the loopback address.
Handle* group_new(int rank, int size, int64_t timeout_ms) {
  auto group = std::make_shared<Group>(rank, size);
  const char* failure = attempt(*group, [&] {
    SignalsBlocked blocked;
    group->setTimeout(Milliseconds(timeout_ms));
    group->device_ = gloo::transport::tcp::CreateDevice("127.0.0.1");
    group->transportContext_ = group->device_->createContext(rank, size);
    group->transportContext_->setTimeout(group->getTimeout());
  });
  return failure ? nullptr : new Handle(group);
}

void group_delete(Handle* handle) { delete handle; }

// group_adopt makes the pair for another rank, on a copy of a connected socket that does not block.
const char* group_adopt(Handle* handle, int peer, int socket) {
  Group& group = **handle;
  std::lock_guard<std::mutex> lock(group.pairs);
  return attempt(group, [&] {
    Adopter::adopt(static_cast<gloo::transport::tcp::Pair&>(*group.transportContext_->createPair(peer)), socket);
  });
}

const char* group_all_reduce(Handle* handle, float* values, size_t count) {
  return attempt(**handle, [&] {
    gloo::AllreduceOptions options(*handle);
    options.setAlgorithm(gloo::AllreduceOptions::Algorithm::RING);
    options.setOutput(values, count);
    options.setReduceFunction(add);
    gloo::allreduce(options);
  });
}

// group_all_to_all leaves out this rank's own buffers. Gloo's alltoallv would need the others side by side.
const char* group_all_to_all(Handle* handle, const Buffer* receive, const Buffer* send, size_t rounds) {
  Group& group = **handle;
  return attempt(group, [&] {
    std::vector<Transfer> arriving, leaving;
    for (size_t round = 0; round < rounds; round++, receive += group.size, send += group.size) {
      const uint64_t slot = gloo::Slot::build(gloo::kAlltoallSlotPrefix, round);
      for (int step = 1; step < group.size; step++) {
        const int from = (group.rank + group.size - step) % group.size, to = (group.rank + step) % group.size;
        if (receive[from].size > 0) {
          arriving.push_back(group.createUnboundBuffer(receive[from].ptr, receive[from].size));
          arriving.back()->recv(from, slot);
        }
        if (send[to].size > 0) {
          leaving.push_back(group.createUnboundBuffer(send[to].ptr, send[to].size));
          leaving.back()->send(to, slot);
        }
      }
    }
    for (Transfer& transfer : arriving) transfer->waitRecv(group.getTimeout());
    for (Transfer& transfer : leaving) transfer->waitSend(group.getTimeout());
  });
}

// group_abort may be called from any thread. Gloo has no abort, but any wait that times out closes every pair.
void group_abort(Handle* handle) {
  std::lock_guard<std::mutex> lock((*handle)->pairs);
  try {
    (*handle)->createUnboundBuffer(nullptr, 0)->waitRecv(Milliseconds(1));
  } catch (const std::exception&) {
  }
}

}  // extern "C"
