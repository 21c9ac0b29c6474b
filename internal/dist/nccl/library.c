//go:build gpu

#define _GNU_SOURCE
#include "library.h"

#include <dlfcn.h>
#include <pthread.h>

#define FUNCTIONS(EACH)                                                                                        \
  EACH(ncclGetVersion) EACH(ncclGetErrorString) EACH(ncclGetLastError) EACH(ncclGetUniqueId)                   \
  EACH(ncclCommInitRankConfig) EACH(ncclCommGetAsyncError) EACH(ncclCommAbort) EACH(ncclCommDestroy)           \
  EACH(ncclAllReduce) EACH(ncclSend) EACH(ncclRecv) EACH(ncclGroupStart) EACH(ncclGroupEnd)

#define DECLARE(name) __typeof__(&name) name;
static struct {
  FUNCTIONS(DECLARE)
} library;

// NCCL's search for rings is recursive, and can need more than the 2 MB that glibc gives a thread under
// `ulimit -s unlimited`. It runs on the caller's thread or on a new one, depending on NCCL's version.
// Raising the default before Go starts any thread covers both.
__attribute__((constructor)) static void enlarge_thread_stacks(void) {
  const size_t enough = 8 << 20;
  pthread_attr_t defaults;
  size_t bytes;
  if (pthread_getattr_default_np(&defaults) != 0) return;
  if (pthread_attr_getstacksize(&defaults, &bytes) == 0 && bytes < enough && pthread_attr_setstacksize(&defaults, enough) == 0) {
    pthread_setattr_default_np(&defaults);
  }
  pthread_attr_destroy(&defaults);
}

const char* rgat_nccl_open(const char* name) {
  void* handle = dlopen(name, RTLD_NOW);
  if (!handle) return dlerror();
#define FIND(name) \
  if (!(library.name = dlsym(handle, #name))) return dlerror();
  FUNCTIONS(FIND)
  return NULL;
}

ncclResult_t rgat_nccl_version(int* version) { return library.ncclGetVersion(version); }

const char* rgat_nccl_result(ncclResult_t result) { return library.ncclGetErrorString(result); }

const char* rgat_nccl_detail(void) { return library.ncclGetLastError(NULL); }

ncclResult_t rgat_nccl_id(ncclUniqueId* id) { return library.ncclGetUniqueId(id); }

ncclResult_t rgat_nccl_join(ncclComm_t* comm, int ranks, const ncclUniqueId* id, int rank, int multiprocessors) {
  const int unset = RGAT_NCCL_UNSET;
  // The version tells a later NCCL to take its defaults for the fields that 2.19 lacks.
  ncclConfig_t config = {
      .size = sizeof config, .magic = RGAT_NCCL_MAGIC, .version = 21900, .maxCTAs = multiprocessors,
      .blocking = unset, .cgaClusterSize = unset, .minCTAs = unset, .splitShare = unset, .trafficClass = unset,
  };
  return library.ncclCommInitRankConfig(comm, ranks, *id, rank, &config);
}

ncclResult_t rgat_nccl_health(ncclComm_t comm) {
  ncclResult_t health, result = library.ncclCommGetAsyncError(comm, &health);
  return result != ncclSuccess ? result : health;
}

void rgat_nccl_abort(ncclComm_t comm) { library.ncclCommAbort(comm); }

void rgat_nccl_destroy(ncclComm_t comm) { library.ncclCommDestroy(comm); }

ncclResult_t rgat_nccl_all_reduce(ncclComm_t comm, void* stream, Buffer floats) {
  void* values = (void*)floats.address;
  return library.ncclAllReduce(values, values, floats.size / sizeof(float), ncclFloat32, ncclSum, comm, stream);
}

ncclResult_t rgat_nccl_all_to_all(ncclComm_t comm, void* stream, int rank, int ranks, const Buffer* receive, const Buffer* send) {
  ncclResult_t result = library.ncclGroupStart();
  if (result != ncclSuccess) return result;
  for (int peer = 0; peer < ranks && result == ncclSuccess; peer++) {
    if (peer != rank && send[peer].size > 0) {
      result = library.ncclSend((void*)send[peer].address, send[peer].size, ncclUint8, peer, comm, stream);
    }
    if (peer != rank && receive[peer].size > 0 && result == ncclSuccess) {
      result = library.ncclRecv((void*)receive[peer].address, receive[peer].size, ncclUint8, peer, comm, stream);
    }
  }
  ncclResult_t launch = library.ncclGroupEnd();
  return result != ncclSuccess ? result : launch;
}
