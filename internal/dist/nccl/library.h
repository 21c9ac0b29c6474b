// NCCL's functions, found at run time.
#pragma once
#include "api.h"

// A Buffer is Go's device.Buffer, whose address the host does not follow.
typedef struct {
  size_t address, size;
} Buffer;

// rgat_nccl_open returns null, or the dynamic linker's message.
const char* rgat_nccl_open(const char* name);

ncclResult_t rgat_nccl_version(int* version);
const char* rgat_nccl_result(ncclResult_t result);
const char* rgat_nccl_detail(void);
ncclResult_t rgat_nccl_id(ncclUniqueId* id);
ncclResult_t rgat_nccl_join(ncclComm_t* comm, int ranks, const ncclUniqueId* id, int rank, int multiprocessors);
ncclResult_t rgat_nccl_health(ncclComm_t comm);
void rgat_nccl_abort(ncclComm_t comm);
void rgat_nccl_destroy(ncclComm_t comm);
ncclResult_t rgat_nccl_all_reduce(ncclComm_t comm, void* stream, Buffer floats);
// rgat_nccl_all_to_all takes one buffer for each rank. It leaves out empty ones, and this rank's own.
ncclResult_t rgat_nccl_all_to_all(ncclComm_t comm, void* stream, int rank, int ranks, const Buffer* receive, const Buffer* send);
