// The cuBLAS calls that Caffe makes, on column-major matrices and vectors of stride 1.
#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "device.hpp"

struct cublasContext {
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace simulated {
namespace {

template <typename T, typename Body>
cublasStatus_t Each(int count, const T* x, const T* y, Body body) {
  Enqueue([=] {
    RequireOnDevice(x, count * sizeof(T));
    RequireOnDevice(y, count * sizeof(T));
    for (int i = 0; i < count; ++i) body(i);
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Term>
cublasStatus_t SumOnHost(int count, const T* x, const T* y, T* result, Term term) {
  Wait();
  double sum = 0;
  Each(count, x, y, [&](int i) { sum += term(i); });
  *result = sum;
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Blas>
cublasStatus_t Gemm(Blas blas, cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k, T alpha, const T* a, int lda,
                    const T* b, int ldb, T beta, T* c, int ldc) {
  const bool plain_a = op_a == CUBLAS_OP_N, plain_b = op_b == CUBLAS_OP_N;
  if (lda < std::max(1, plain_a ? m : k) || ldb < std::max(1, plain_b ? k : n) ||
      ldc < std::max(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Enqueue([=, rounds = sizeof(T) == 4 && handle->math == CUBLAS_TF32_TENSOR_OP_MATH] {
    RequireOnDevice(a, sizeof(T) * m * k);
    RequireOnDevice(b, sizeof(T) * k * n);
    RequireOnDevice(c, sizeof(T) * m * n);
    std::vector<T> rounded;
    if (rounds) std::transform(a, a + int64_t{m} * k, std::back_inserter(rounded), AsTf32);
    blas(CblasColMajor, plain_a ? CblasNoTrans : CblasTrans, plain_b ? CblasNoTrans : CblasTrans, m,
         n, k, alpha, rounds ? rounded.data() : a, lda, b, ldb, beta, c, ldc);
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Blas>
cublasStatus_t Gemv(Blas blas, cublasOperation_t op, int m, int n, T alpha, const T* a, int lda,
                    const T* x, T beta, T* y) {
  if (lda < std::max(1, m)) return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  const bool plain = op == CUBLAS_OP_N;
  cublasContext exact;
  return Gemm(blas, &exact, op, CUBLAS_OP_N, plain ? m : n, 1, plain ? n : m, alpha, a, lda, x,
              plain ? n : m, beta, y, plain ? m : n);
}

}  // namespace
}  // namespace simulated

using namespace simulated;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  return handle->math = math, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) { return CUBLAS_STATUS_SUCCESS; }

#define DEFINE_CUBLAS(T, S, blas)                                                                 \
  cublasStatus_t cublas##S##gemm_v2(                                                              \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {   \
    return Gemm(blas, handle, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);        \
  }                                                                                               \
  cublasStatus_t cublas##S##gemv_v2(cublasHandle_t, cublasOperation_t op, int m, int n,           \
                                    const T* alpha, const T* a, int lda, const T* x, int,         \
                                    const T* beta, T* y, int) {                                   \
    return Gemv(blas, op, m, n, *alpha, a, lda, x, *beta, y);                                     \
  }                                                                                               \
  cublasStatus_t cublas##S##axpy_v2(cublasHandle_t, int n, const T* alpha, const T* x, int, T* y, \
                                    int) {                                                        \
    return Each(n, x, y, [=, a = *alpha](int i) { y[i] += a * x[i]; });                           \
  }                                                                                               \
  cublasStatus_t cublas##S##scal_v2(cublasHandle_t, int n, const T* alpha, T* x, int) {           \
    return Each(n, x, x, [=, a = *alpha](int i) { x[i] *= a; });                                  \
  }                                                                                               \
  cublasStatus_t cublas##S##copy_v2(cublasHandle_t, int n, const T* x, int, T* y, int) {          \
    return Each(n, x, y, [=](int i) { y[i] = x[i]; });                                            \
  }                                                                                               \
  cublasStatus_t cublas##S##dot_v2(cublasHandle_t, int n, const T* x, int, const T* y, int,       \
                                   T* result) {                                                   \
    return SumOnHost(n, x, y, result, [=](int i) { return x[i] * y[i]; });                        \
  }                                                                                               \
  cublasStatus_t cublas##S##asum_v2(cublasHandle_t, int n, const T* x, int, T* result) {          \
    return SumOnHost(n, x, x, result, [=](int i) { return std::abs(x[i]); });                     \
  }

DEFINE_CUBLAS(float, S, cblas_sgemm)
DEFINE_CUBLAS(double, D, cblas_dgemm)
