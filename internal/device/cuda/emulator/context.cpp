// Devices and their primary contexts.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

#include "emulator.h"

using namespace emulated;

struct CUctx_st {
  std::atomic<int> references;
  std::atomic<unsigned> peers;
};

namespace {

CUctx_st contexts[max_devices];
thread_local CUcontext current;
std::atomic<bool> initialised;

// A GPU's UUID is all zeros but for its first byte, which counts from 0xe0.
constexpr int first_uuid_byte = 0xe0;

// As in CUDA, CUDA_VISIBLE_DEVICES lists indices or the starts of UUIDs, and ends at the first that is wrong.
std::vector<int> list_visible() {
  const int count = setting("COUNT", 1);
  std::vector<int> gpus;
  const char *listed = getenv("CUDA_VISIBLE_DEVICES");
  if (!listed) {
    for (int gpu = 0; gpu < count; gpu++) gpus.push_back(gpu);
    return gpus;
  }
  std::istringstream list(listed);
  for (std::string entry; gpus.size() < size_t(count) && std::getline(list, entry, ',');) {
    int gpu = -1;
    if (unsigned byte; sscanf(entry.c_str(), "GPU-%2x", &byte) == 1) gpu = byte - first_uuid_byte;
    sscanf(entry.c_str(), "%d", &gpu);
    if (gpu < 0 || gpu >= count) break;
    gpus.push_back(gpu);
  }
  return gpus;
}

const std::vector<int> &visible() {
  static const std::vector<int> gpus = list_visible();
  return gpus;
}

bool is_active(CUcontext context) {
  return context >= contexts && context < contexts + max_devices && context->references > 0;
}

}  // namespace

namespace emulated {

long long setting(const char *name, long long otherwise) {
  const char *value = getenv((std::string("EMULATED_GPU_") + name).c_str());
  return value ? atoll(value) : otherwise;
}

void trace(const char *call, const char *detail) {
  const char *path = getenv("EMULATED_GPU_TRACE");
  const int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
  if (file < 0) return;
  dprintf(file, "%s %s\n", call, detail);
  close(file);
}

void complain(const char *call, const char *reason) { fprintf(stderr, "emulated GPU: %s: %s\n", call, reason); }

void fault(const char *where, const char *reason) {
  complain(where, reason);
  _exit(1);
}

int current_device() { return is_active(current) ? current - contexts : -1; }

unsigned peers_of(int device) { return contexts[device].peers | 1u << device; }

}  // namespace emulated

#define REQUIRE_DEVICE(device)                      \
  REQUIRE(initialised, CUDA_ERROR_NOT_INITIALIZED); \
  REQUIRE(device >= 0 && size_t(device) < visible().size(), CUDA_ERROR_INVALID_DEVICE)

CUresult cuInit(unsigned flags) {
  REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
  if (const auto failure = CUresult(setting("START_ERROR", CUDA_SUCCESS))) return failure;
  if (visible().empty()) return CUDA_ERROR_NO_DEVICE;
  const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  trace("hardware queues", queues ? queues : "8");
  initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = setting("DRIVER", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  REQUIRE(initialised, CUDA_ERROR_NOT_INITIALIZED);
  *count = visible().size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  REQUIRE_DEVICE(device);
  snprintf(name, length, "Emulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  REQUIRE_DEVICE(device);
  *uuid = {{char(first_uuid_byte + visible()[device])}};
  return CUDA_SUCCESS;
}

// The first version does not tell the MIG instances of a GPU apart.
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  const CUresult status = cuDeviceGetUuid_v2(uuid, device);
  if (setting("MIG", 0)) *uuid = {};
  return status;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  REQUIRE_DEVICE(device);
  switch (attribute) {
    // So few that even small launches must loop over their grid.
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = setting("MULTIPROCESSORS", 1); break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = setting("CAPABILITY", 90) / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = setting("CAPABILITY", 90) % 10; break;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: *value = 1; break;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: *value = 0xe0 + visible()[device]; break;
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID: *value = 0; break;
    default: return refuse(CUDA_ERROR_INVALID_VALUE, __func__, "the attribute is not emulated");
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  REQUIRE_DEVICE(device);
  REQUIRE_DEVICE(peer);
  *can = device != peer && setting("PEERS", 1);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  REQUIRE_DEVICE(device);
  *context = &contexts[device];
  contexts[device].references++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  REQUIRE_DEVICE(device);
  REQUIRE(is_active(&contexts[device]), CUDA_ERROR_INVALID_CONTEXT);
  if (--contexts[device].references == 0) {
    finish_device(device);
    release_memory(device);
    contexts[device].peers = 0;
    for (auto &other : contexts) other.peers &= ~(1u << device);
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  REQUIRE(!context || is_active(context), CUDA_ERROR_INVALID_CONTEXT);
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  REQUIRE_CONTEXT(device);
  REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(is_active(peer) && peer != current, CUDA_ERROR_INVALID_CONTEXT);
  REQUIRE(setting("PEERS", 1), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const unsigned bit = 1u << (peer - contexts);
  return current->peers.fetch_or(bit) & bit ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_SUCCESS;
}
