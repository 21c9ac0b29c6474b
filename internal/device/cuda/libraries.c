//go:build gpu

// Each call that rgat makes, itself or through gorgonia.org/cu, is defined here and passed on to the
// library. The compiler checks it against NVIDIA's header, whose macros also give its versioned symbol.
#include "libraries.h"

#include <dlfcn.h>

static void *driver, *cublas;

const char *open_driver(const char *name) { return (driver = dlopen(name, RTLD_NOW)) ? NULL : dlerror(); }

const char *open_cublas(const char *name) { return (cublas = dlopen(name, RTLD_NOW)) ? NULL : dlerror(); }

#define QUOTE(symbol) #symbol

#define PASS_ON(library, missing, name, ...)                                     \
  static __typeof__(&name) known;                                                \
  __typeof__(&name) target = __atomic_load_n(&known, __ATOMIC_RELAXED);          \
  if (!target && library) {                                                      \
    __atomic_store_n(&known, target = dlsym(library, QUOTE(name)), __ATOMIC_RELAXED); \
  }                                                                              \
  return target ? target(__VA_ARGS__) : missing

#define DRIVER(name, parameters, ...) \
  CUresult name parameters { PASS_ON(driver, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, name, __VA_ARGS__); }

#define CUBLAS(name, parameters, ...) \
  cublasStatus_t name parameters { PASS_ON(cublas, CUBLAS_STATUS_NOT_SUPPORTED, name, __VA_ARGS__); }

// gorgonia.org/cu calls this as the program starts, and exits if it fails.
CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

CUresult start_driver(void) { PASS_ON(driver, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, cuInit, 0); }

DRIVER(cuDriverGetVersion, (int *version), version)
DRIVER(cuDeviceGetCount, (int *count), count)
DRIVER(cuDeviceGet, (CUdevice *device, int ordinal), device, ordinal)
DRIVER(cuDeviceGetName, (char *name, int length, CUdevice device), name, length, device)
DRIVER(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device), uuid, device)
DRIVER(cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice device), uuid, device)
DRIVER(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device), value, attribute, device)
DRIVER(cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), can, device, peer)
DRIVER(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), context, device)
DRIVER(cuDevicePrimaryCtxRelease, (CUdevice device), device)
DRIVER(cuCtxSetCurrent, (CUcontext context), context)
DRIVER(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), peer, flags)

DRIVER(cuMemGetInfo, (size_t *free, size_t *total), free, total)
DRIVER(cuMemAlloc, (CUdeviceptr *address, size_t bytes), address, bytes)
DRIVER(cuMemFree, (CUdeviceptr address), address)
DRIVER(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags), address, bytes, flags)
DRIVER(cuMemFreeHost, (void *address), address)
DRIVER(cuMemHostRegister, (void *address, size_t bytes, unsigned flags), address, bytes, flags)
DRIVER(cuMemHostUnregister, (void *address), address)
DRIVER(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address), value, attribute, address)
DRIVER(cuMemcpyAsync, (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream), dst, src, bytes, stream)
DRIVER(cuMemsetD8Async, (CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream), dst, value, bytes, stream)

DRIVER(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority), stream, flags, priority)
DRIVER(cuStreamDestroy, (CUstream stream), stream)
DRIVER(cuStreamSynchronize, (CUstream stream), stream)
DRIVER(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), stream, event, flags)
DRIVER(cuEventCreate, (CUevent *event, unsigned flags), event, flags)
DRIVER(cuEventDestroy, (CUevent event), event)
DRIVER(cuEventRecord, (CUevent event, CUstream stream), event, stream)
DRIVER(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end), milliseconds, start, end)
DRIVER(cuEventQuery, (CUevent event), event)
DRIVER(cuEventSynchronize, (CUevent event), event)

DRIVER(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode), stream, mode)
DRIVER(cuStreamEndCapture, (CUstream stream, CUgraph *graph), stream, graph)
DRIVER(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count), graph, nodes, count)
DRIVER(cuGraphDestroy, (CUgraph graph), graph)
DRIVER(cuGraphInstantiateWithFlags, (CUgraphExec *executable, CUgraph graph, unsigned long long flags), executable, graph, flags)
DRIVER(cuGraphExecUpdate, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info), executable, graph, info)
DRIVER(cuGraphLaunch, (CUgraphExec executable, CUstream stream), executable, stream)
DRIVER(cuGraphExecDestroy, (CUgraphExec executable), executable)

DRIVER(cuModuleLoadData, (CUmodule *module, const void *image), module, image)
DRIVER(cuModuleUnload, (CUmodule module), module)
DRIVER(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), function, module, name)
DRIVER(cuLaunchKernel,
       (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
        unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra),
       function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters, extra)

const char *cublasGetStatusString(cublasStatus_t status) { PASS_ON(cublas, "unknown status", cublasGetStatusString, status); }

CUBLAS(cublasCreate, (cublasHandle_t *handle), handle)
CUBLAS(cublasDestroy, (cublasHandle_t handle), handle)
CUBLAS(cublasSetStream, (cublasHandle_t handle, cudaStream_t stream), handle, stream)
CUBLAS(cublasSetWorkspace, (cublasHandle_t handle, void *workspace, size_t bytes), handle, workspace, bytes)
CUBLAS(cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode), handle, mode)
CUBLAS(cublasSetSmCountTarget, (cublasHandle_t handle, int count), handle, count)
CUBLAS(cublasGemmEx,
       (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void *alpha,
        const void *a, cudaDataType type_a, int lda, const void *b, cudaDataType type_b, int ldb, const void *beta,
        void *c, cudaDataType type_c, int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
       handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc, compute, algorithm)
CUBLAS(cublasGemmStridedBatchedEx,
       (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void *alpha,
        const void *a, cudaDataType type_a, int lda, long long step_a, const void *b, cudaDataType type_b, int ldb,
        long long step_b, const void *beta, void *c, cudaDataType type_c, int ldc, long long step_c, int batches,
        cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
       handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, step_a, b, type_b, ldb, step_b, beta, c, type_c, ldc, step_c,
       batches, compute, algorithm)
