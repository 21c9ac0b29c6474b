// NCCL, within and across processes. Each GPU has an inbox, a temporary folder, and the messages between
// two GPUs are numbered as they are launched, whatever their communicator: the n-th sent must be the n-th
// expected. A GPU runs its collectives one at a time, in the order of launch, after random delays.
// As with the real library, a peer that has died is waited for until the communicator is aborted, and the
// first message between two ranks holds up the host until both have asked for it.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "../../../dist/nccl/api.h"
#include "emulator.h"

using namespace emulated;
using std::string;
using std::to_string;

namespace {

struct Endpoint {
  string inbox;
  std::map<string, long> sent, received;  // by the peer's inbox
  long launched = 0;
  std::atomic<long> finished = 0;
  ~Endpoint() {
    std::error_code ignored;
    std::filesystem::remove_all(inbox, ignored);
  }
};

// A message is a file that starts with a line of its label.
struct Message {
  string path, label;
  void *memory;
  size_t bytes;
};

}  // namespace

struct ncclComm {
  string id;
  int rank, device;
  std::vector<string> inboxes;  // by rank
  std::shared_ptr<Endpoint> endpoint;
  std::set<string> connections;
  std::atomic<bool> aborted = false;
  std::atomic<int> unfinished = 0;
};

namespace {

struct Launch {
  std::shared_ptr<ncclComm> comm;
  CUstream stream;
  std::vector<Message> sends, receives;
  bool sums;
};

std::mutex state;
std::weak_ptr<Endpoint> endpoints[max_devices];
std::map<ncclComm_t, std::shared_ptr<ncclComm>> comms;

thread_local int group_depth;
thread_local Launch group;
// The files by which peers will accept the group's new connections.
thread_local std::vector<string> handshakes;

string new_folder() {
  string path = std::filesystem::temp_directory_path() / "emulated-nccl-XXXXXX";
  if (!mkdtemp(path.data())) fault("nccl", "cannot make a temporary folder");
  return path;
}

void dawdle() {
  thread_local std::minstd_rand random(std::random_device{}());
  if (random() % 4 == 0) usleep(random() % 2000);
}

// A folder that is gone belongs to a peer that has aborted.
void post(const string &path, const string &content) {
  std::ofstream(path + ".part") << content;
  rename((path + ".part").c_str(), path.c_str());
}

// await returns nothing once the communicator is aborted.
string await(const string &path, const ncclComm &comm) {
  for (int pause = 100; !comm.aborted; pause = std::min(2 * pause, 4000)) {
    if (std::ifstream file(path); file) return (std::ostringstream() << file.rdbuf()).str();
    usleep(pause);
  }
  return "";
}

void transfer(const Launch &launch) {
  for (const Message &message : launch.sends) {
    string content(message.bytes, 0);
    download(content.data(), message.memory, message.bytes);
    post(message.path, message.label + content);
  }
  std::vector<float> sums(launch.sums ? launch.receives[0].bytes / sizeof(float) : 0);
  for (const Message &message : launch.receives) {
    string content = await(message.path, *launch.comm);
    if (content.empty()) return;
    unlink(message.path.c_str());
    const string label = content.substr(0, content.find('\n') + 1);
    if (label != message.label) {
      fault("nccl", ("the ranks disagree on a collective: one sent\n" + label + "where another expects\n" + message.label).c_str());
    }
    content.erase(0, label.size());
    if (!launch.sums) upload(message.memory, content.data(), message.bytes);
    for (size_t i = 0; i < sums.size(); i++) sums[i] += reinterpret_cast<const float *>(content.data())[i];
  }
  if (launch.sums) upload(launch.receives[0].memory, sums.data(), launch.receives[0].bytes);
}

void start(Launch launch) {
  trace("collective", launch.sums ? "all-reduce" : "group");
  dawdle();
  std::lock_guard lock(state);
  Endpoint &own = *launch.comm->endpoint;
  const auto file_name = [](const string &sender, long number) {
    return "/" + std::filesystem::path(sender).filename().string() + "-" + to_string(number);
  };
  // Until now a message's path is its peer's inbox.
  for (Message &message : launch.sends) message.path += file_name(own.inbox, own.sent[message.path]++);
  for (Message &message : launch.receives) message.path = own.inbox + file_name(message.path, own.received[message.path]++);
  launch.comm->unfinished++;
  enqueue(launch.stream, [launch, turn = own.launched++]() {
    ncclComm &comm = *launch.comm;
    while (comm.endpoint->finished < turn && !comm.aborted) usleep(500);
    dawdle();
    if (!comm.aborted) transfer(launch);
    if (comm.aborted) abandon_stream();
    comm.endpoint->finished++;
    comm.unfinished--;
  });
}

std::shared_ptr<ncclComm> find(ncclComm_t handle) {
  std::lock_guard lock(state);
  return comms.count(handle) ? comms[handle] : nullptr;
}

string label(const ncclComm &comm, const char *kind, size_t bytes) {
  return kind + (" of " + to_string(bytes) + " bytes on " + comm.id + "\n");
}

// EMULATED_GPU_STALL names the stage at which ranks wait for each other in vain.
enum Stage { JOINING = 1, CONNECTING };

void stall_at(Stage stage) {
  while (setting("STALL", 0) == stage) pause();
}

void offer_connection(ncclComm &comm, int from, int to, int peer) {
  const string name = "/" + std::filesystem::path(comm.id).filename().string() + "-" + to_string(from) + "-to-" + to_string(to);
  if (!comm.connections.insert(name).second) return;
  stall_at(CONNECTING);
  post(comm.inboxes[peer] + name, "yes");
  handshakes.push_back(comm.endpoint->inbox + name);
}

ncclResult_t add_to_group(bool sends, void *memory, size_t bytes, ncclDataType_t type, int peer, ncclComm_t handle, CUstream stream) {
  const auto comm = find(handle);
  REQUIRE(comm && type == ncclUint8 && peer >= 0 && peer < int(comm->inboxes.size()), ncclInvalidArgument);
  REQUIRE(stream_device(stream) == comm->device && reachable(comm->device, memory, bytes), ncclInvalidArgument);
  REQUIRE(group_depth > 0 && (!group.comm || (group.comm == comm && group.stream == stream)), ncclInvalidUsage);
  std::vector<Message> &messages = sends ? group.sends : group.receives;
  for (const Message &earlier : messages) {
    if (earlier.path == comm->inboxes[peer]) return refuse(ncclInvalidUsage, "nccl", "a group has a second message for one peer, which can hang");
  }
  group.comm = comm;
  group.stream = stream;
  offer_connection(*comm, sends ? comm->rank : peer, sends ? peer : comm->rank, peer);
  messages.push_back({comm->inboxes[peer], label(*comm, "a send", bytes), memory, bytes});
  return ncclSuccess;
}

// least_stack is the smaller of this thread's stack and a new thread's. The first thread's grows on demand.
size_t least_stack() {
  pthread_attr_t attributes;
  size_t own, others;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, &own);
  pthread_attr_destroy(&attributes);
  pthread_getattr_default_np(&attributes);
  pthread_attr_getstacksize(&attributes, &others);
  pthread_attr_destroy(&attributes);
  return gettid() == getpid() ? others : std::min(own, others);
}

ncclResult_t release(ncclComm_t handle, bool abort) {
  const auto comm = find(handle);
  REQUIRE(comm, ncclInvalidArgument);
  comm->aborted = abort;
  while (!abort && comm->unfinished > 0) usleep(500);
  std::error_code ignored;
  if (comm->rank == 0) std::filesystem::remove_all(comm->id, ignored);
  std::lock_guard lock(state);
  comms.erase(handle);
  return ncclSuccess;
}

}  // namespace

ncclResult_t ncclGetVersion(int *version) {
  *version = setting("NCCL", 22703);
  return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t) { return "refused by the emulator"; }

const char *ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  const string folder = new_folder();
  REQUIRE(folder.size() < sizeof id->internal, ncclSystemError);
  strcpy(id->internal, folder.c_str());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *handle, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config) {
  REQUIRE(config && config->size == sizeof *config && config->magic == RGAT_NCCL_MAGIC, ncclInvalidArgument);
  REQUIRE(config->version >= 21700 && config->maxCTAs > 0 && config->minCTAs <= config->maxCTAs, ncclInvalidArgument);
  REQUIRE(config->blocking == RGAT_NCCL_UNSET, ncclInvalidArgument);  // only the default, blocking calls are emulated
  REQUIRE(least_stack() >= 8 << 20, ncclSystemError);
  trace("communicator multiprocessors", to_string(config->maxCTAs).c_str());
  const auto comm = std::make_shared<ncclComm>();
  comm->id = id.internal;
  comm->rank = rank;
  comm->device = current_device();
  REQUIRE(comm->device >= 0, ncclUnhandledCudaError);
  REQUIRE(rank >= 0 && rank < ranks && std::filesystem::is_directory(comm->id), ncclInvalidArgument);
  {
    std::lock_guard lock(state);
    if (!(comm->endpoint = endpoints[comm->device].lock())) {
      endpoints[comm->device] = comm->endpoint = std::make_shared<Endpoint>();
      comm->endpoint->inbox = new_folder();
    }
  }
  stall_at(JOINING);
  post(comm->id + "/" + to_string(rank), comm->endpoint->inbox);
  for (int peer = 0; peer < ranks; peer++) comm->inboxes.push_back(await(comm->id + "/" + to_string(peer), *comm));
  // Rank 0 removes the folder in the end, and so must know that all have read it.
  post(comm->id + "/read-" + to_string(rank), "yes");
  for (int peer = 0; rank == 0 && peer < ranks; peer++) await(comm->id + "/read-" + to_string(peer), *comm);
  const bool one_rank_per_gpu = int(std::set(comm->inboxes.begin(), comm->inboxes.end()).size()) == ranks;
  REQUIRE(one_rank_per_gpu, ncclInvalidUsage);
  std::lock_guard lock(state);
  comms[*handle = comm.get()] = comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *error) {
  REQUIRE(find(handle), ncclInvalidArgument);
  *error = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle) { return release(handle, true); }

ncclResult_t ncclCommDestroy(ncclComm_t handle) { return release(handle, false); }

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t handle, cudaStream_t stream) {
  const auto comm = find(handle);
  const size_t bytes = count * sizeof(float);
  REQUIRE(comm && type == ncclFloat32 && op == ncclSum && stream_device(stream) == comm->device, ncclInvalidArgument);
  REQUIRE(reachable(comm->device, send, bytes) && reachable(comm->device, receive, bytes), ncclInvalidArgument);
  REQUIRE(group_depth == 0, ncclInvalidUsage);
  Launch launch{comm, stream, {}, {}, true};
  for (const string &inbox : comm->inboxes) {
    launch.sends.push_back({inbox, label(*comm, "an all-reduce", bytes), const_cast<void *>(send), bytes});
    launch.receives.push_back({inbox, label(*comm, "an all-reduce", bytes), receive, bytes});
  }
  start(launch);
  return ncclSuccess;
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return add_to_group(true, const_cast<void *>(send), count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return add_to_group(false, receive, count, type, peer, comm, stream);
}

ncclResult_t ncclGroupStart() {
  group_depth++;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  REQUIRE(group_depth > 0, ncclInvalidUsage);
  if (--group_depth > 0 || !group.comm) return ncclSuccess;
  for (const string &path : std::exchange(handshakes, {})) await(path, *group.comm);
  start(std::exchange(group, {}));
  return ncclSuccess;
}
