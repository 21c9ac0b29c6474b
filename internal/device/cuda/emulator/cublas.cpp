// cuBLAS: plain column-major loops behind the checks that its documentation lists.
#include <cublas_v2.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "emulator.h"
#include "races.h"

using namespace emulated;

struct cublasContext {
  int device;
  CUstream stream;
  void *workspace;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace {

// The first of a batch of stored matrices, each of which is transposed on the way in if op says so.
struct Operand {
  const void *address;
  cudaDataType type;
  cublasOperation_t op;
  int rows, cols, ld;  // rows and cols count after op
  long long step;

  int element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  int stored_rows() const { return op == CUBLAS_OP_N ? rows : cols; }

  char *at(int batch, long long row, long long col) const {
    const long long element = batch * step + (op == CUBLAS_OP_N ? row + col * ld : col + row * ld);
    return static_cast<char *>(const_cast<void *>(address)) + element * element_bytes();
  }

  bool is_valid(int device, int batches) const {
    if ((op != CUBLAS_OP_N && op != CUBLAS_OP_T) || rows < 0 || cols < 0 || ld < std::max(1, stored_rows())) return false;
    if (rows == 0 || cols == 0 || batches == 0) return true;
    if (batches > 1 && step == 0) return false;
    const size_t bytes = at(batches - 1, rows - 1, cols - 1) + element_bytes() - at(0, 0, 0);
    // Tensor cores are known to fault on a batch whose matrices are not aligned to 16 bytes.
    const size_t alignment = batches > 1 ? 16 : element_bytes();
    return (uintptr_t(address) | step * element_bytes()) % alignment == 0 && reachable(device, address, bytes);
  }

  // The results of a batch must not overlap: they follow each other, or share their columns' places.
  bool is_disjoint(int batches) const {
    return batches <= 1 || step >= (cols - 1ll) * ld + rows || (step >= rows && (batches - 1) * step + rows <= ld);
  }

  void check_races(int batch, races::Kind kind) const {
    const bool plain = op == CUBLAS_OP_N;
    for (int i = 0; races::enabled && i < (plain ? cols : rows); i++) {
      races::by_operation(plain ? at(batch, 0, i) : at(batch, i, 0), size_t(stored_rows()) * element_bytes(), kind);
    }
  }

  float get(int batch, int row, int col) const {
    if (type == CUDA_R_32F) return *reinterpret_cast<float *>(at(batch, row, col));
    return *reinterpret_cast<__nv_bfloat16 *>(at(batch, row, col));
  }

  void set(int batch, int row, int col, float value) const {
    if (type == CUDA_R_32F) {
      *reinterpret_cast<float *>(at(batch, row, col)) = value;
    } else {
      *reinterpret_cast<__nv_bfloat16 *>(at(batch, row, col)) = value;
    }
  }
};

float round_to_tf32(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (value == value) bits = (bits + 0x1000) & ~0x1FFFu;
  memcpy(&value, &bits, sizeof bits);
  return value;
}

std::vector<float> columns_of(const Operand &m, int batch, bool tf32) {
  std::vector<float> values;
  for (int col = 0; col < m.cols; col++) {
    for (int row = 0; row < m.rows; row++) {
      values.push_back(tf32 ? round_to_tf32(m.get(batch, row, col)) : m.get(batch, row, col));
    }
  }
  return values;
}

void multiply(const Operand &a, const Operand &b, const Operand &c, int batch, float alpha, float beta, bool tf32) {
  a.check_races(batch, races::Kind::read);
  b.check_races(batch, races::Kind::read);
  c.check_races(batch, races::Kind::write);
  const std::vector<float> left = columns_of(a, batch, tf32), right = columns_of(b, batch, tf32);
  const size_t m = a.rows, k = a.cols;
  for (int col = 0; col < c.cols; col++) {
    std::vector<float> sums(m);
    for (size_t inner = 0; inner < k; inner++) {
      for (size_t row = 0; row < m; row++) sums[row] += left[inner * m + row] * right[col * k + inner];
    }
    for (size_t row = 0; row < m; row++) {
      c.set(batch, row, col, alpha * sums[row] + (beta == 0 ? 0 : beta * c.get(batch, row, col)));
    }
  }
}

}  // namespace

#define REQUIRE_HANDLE(handle) REQUIRE(handle && handle->device == current_device(), CUBLAS_STATUS_NOT_INITIALIZED)

const char *cublasGetStatusString(cublasStatus_t) { return "refused by the emulator"; }

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  REQUIRE(current_device() >= 0, CUBLAS_STATUS_NOT_INITIALIZED);
  *handle = new cublasContext{current_device(), nullptr, nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  REQUIRE_HANDLE(handle);
  REQUIRE(!spoil_captures(handle->device), CUBLAS_STATUS_EXECUTION_FAILED);  // it waits for the whole device
  finish_device(handle->device);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  REQUIRE_HANDLE(handle);
  REQUIRE(stream_device(stream) == handle->device, CUBLAS_STATUS_INVALID_VALUE);
  handle->stream = stream;
  handle->workspace = nullptr;  // as documented
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  REQUIRE_HANDLE(handle);
  REQUIRE(uintptr_t(workspace) % 256 == 0 && reachable(handle->device, workspace, bytes), CUBLAS_STATUS_INVALID_VALUE);
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  REQUIRE_HANDLE(handle);
  REQUIRE((mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == CUBLAS_DEFAULT_MATH, CUBLAS_STATUS_INVALID_VALUE);
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int count) {
  REQUIRE_HANDLE(handle);
  int all = 0;
  cuDeviceGetAttribute(&all, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle->device);
  REQUIRE(count >= 0 && count <= all, CUBLAS_STATUS_INVALID_VALUE);
  trace("multiprocessors", std::to_string(count).c_str());
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha, const void *A, cudaDataType type_a, int lda,
                                          long long step_a, const void *B, cudaDataType type_b, int ldb, long long step_b,
                                          const void *beta, void *C, cudaDataType type_c, int ldc, long long step_c,
                                          int batches, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  REQUIRE_HANDLE(handle);
  const int device = handle->device;
  // Without a workspace of its own, cuBLAS would allocate in the middle of a step.
  REQUIRE(stream_device(handle->stream) == device && reachable(device, handle->workspace, 1), CUBLAS_STATUS_EXECUTION_FAILED);
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const bool is_fp32 = type_a == CUDA_R_32F && type_c == CUDA_R_32F && (compute == CUBLAS_COMPUTE_32F || tf32);
  const bool is_bf16 = type_a == CUDA_R_16BF && (type_c == CUDA_R_32F || type_c == CUDA_R_16BF) && compute == CUBLAS_COMPUTE_32F;
  REQUIRE(type_a == type_b && (is_fp32 || is_bf16) && algorithm == CUBLAS_GEMM_DEFAULT, CUBLAS_STATUS_NOT_SUPPORTED);
  // Otherwise cuBLAS may add the parts of a split product in bf16.
  REQUIRE(type_c == CUDA_R_32F || handle->mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, CUBLAS_STATUS_NOT_SUPPORTED);

  const Operand a{A, type_a, op_a, m, k, lda, step_a}, b{B, type_b, op_b, k, n, ldb, step_b};
  const Operand c{C, type_c, CUBLAS_OP_N, m, n, ldc, step_c};
  REQUIRE(batches >= 0 && c.is_disjoint(batches), CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(a.is_valid(device, batches), CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(b.is_valid(device, batches), CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(c.is_valid(device, batches), CUBLAS_STATUS_INVALID_VALUE);
  char shape[96];
  snprintf(shape, sizeof shape, "%dx%dx%d %c%c batch %d, types %d %d", m, n, k, "NT"[op_a], "NT"[op_b], batches, type_a, type_c);

  const float scale = *static_cast<const float *>(alpha), keep = *static_cast<const float *>(beta);
  const auto work = [=] {
    for (int batch = 0; batch < batches; batch++) multiply(a, b, c, batch, scale, keep, tf32);
  };
  give(handle->stream, {CU_GRAPH_NODE_TYPE_KERNEL, "product", shape, peers_of(device), work});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *A, cudaDataType type_a, int lda, const void *B,
                            cudaDataType type_b, int ldb, const void *beta, void *C, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, A, type_a, lda, 0, B, type_b, ldb, 0, beta, C,
                                    type_c, ldc, 0, 1, compute, algorithm);
}
