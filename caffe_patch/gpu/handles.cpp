#include "gpu/handles.hpp"

#include <map>
#include <memory>

#include "caffe/syncedmem.hpp"
#include "caffe/util/math_functions.hpp"
#include "gpu/devices.hpp"

namespace caffe {
namespace {

struct Handles {
  ~Handles() {
    if (cublas) cublasDestroy(cublas);
    if (curand) curandDestroyGenerator(curand);
    if (cudnn) cudnnDestroy(cudnn);
  }

  cublasHandle_t cublas = nullptr;
  curandGenerator_t curand = nullptr;
  cudnnHandle_t cudnn = nullptr;
  std::unique_ptr<SyncedMemory> workspace;
};

Handles& Current() {
  thread_local std::map<int, Handles> of_device;
  return of_device[gpu::CurrentDevice()];
}

}  // namespace

cublasHandle_t Caffe::cublas_handle() {
  cublasHandle_t& handle = Current().cublas;
  if (!handle) {
    const cublasMath_t math = gpu::AllowsTf32() ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    CUBLAS_CHECK(cublasCreate(&handle));
    CUBLAS_CHECK(cublasSetMathMode(handle, math));
  }
  return handle;
}

/// Each use starts from a key that it takes from Caffe's own stream, which snapshots hold.
curandGenerator_t Caffe::curand_generator() {
  curandGenerator_t& generator = Current().curand;
  if (!generator) CURAND_CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  const uint64_t high = caffe_rng_rand(), low = caffe_rng_rand();
  CURAND_CHECK(curandSetPseudoRandomGeneratorSeed(generator, high << 32 | low));
  CURAND_CHECK(curandSetGeneratorOffset(generator, 0));
  return generator;
}

cudnnHandle_t gpu::Cudnn() {
  cudnnHandle_t& handle = Current().cudnn;
  if (!handle) CUDNN_CHECK(cudnnCreate(&handle));
  return handle;
}

void* gpu::Workspace(size_t bytes) {
  if (bytes == 0) return nullptr;
  std::unique_ptr<SyncedMemory>& memory = Current().workspace;
  if (!memory || memory->size() < bytes) memory = std::make_unique<SyncedMemory>(bytes);
  return memory->mutable_gpu_data();
}

}  // namespace caffe
