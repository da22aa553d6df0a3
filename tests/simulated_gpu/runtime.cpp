// CUDA's runtime, with one device whose memory is separate from the host's. All work is done at
// once.
#include <curand.h>
#include <glog/logging.h>

#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "device.hpp"

struct CUevent_st {
  std::chrono::steady_clock::time_point recorded;
};
struct CUstream_st {};

namespace simulated {
namespace {

constexpr size_t kDeviceBytes = size_t{2} << 30;
constexpr size_t kGuardBytes = 256;
constexpr char kPoison = '\xff';  // As a float or a double, NaN.

thread_local Counts counts;
thread_local cudaError_t last_error = cudaSuccess;

std::mutex mutex;
auto& blocks = *new std::map<const char*, size_t>;  // Blobs may outlive static objects.

cudaError_t Fail(cudaError_t error) { return last_error = error; }

bool IsOnDevice(const void* start, size_t bytes) {
  const std::lock_guard lock(mutex);
  const char* first = static_cast<const char*>(start);
  auto block = blocks.upper_bound(first);
  if (block == blocks.begin()) return false;
  --block;
  return first + bytes <= block->first + block->second;
}

}  // namespace

Counts* simulated_gpu_counts() { return &counts; }

void RequireOnDevice(const void* start, size_t bytes) {
  CHECK(bytes == 0 || IsOnDevice(start, bytes)) << "illegal address on the simulated GPU";
}

bool AcceptLaunch(int64_t blocks, int64_t threads) {
  ++counts.launches;
  if (blocks >= 1 && threads >= 1 && threads <= 1024) return true;
  Fail(cudaErrorInvalidConfiguration);
  return false;
}

}  // namespace simulated

using namespace simulated;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) {
  return device ? Fail(cudaErrorInvalidDevice) : cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  return *value = 0, cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {"Simulated GPU"};
  properties->major = 9;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  ++counts.allocations;
  if (bytes > kDeviceBytes) return Fail(cudaErrorMemoryAllocation);
  *memory = nullptr;
  if (bytes == 0) return cudaSuccess;
  char* guarded = new char[bytes + 2 * kGuardBytes];
  memset(guarded, kPoison, bytes + 2 * kGuardBytes);
  *memory = guarded + kGuardBytes;
  const std::lock_guard lock(mutex);
  blocks[guarded + kGuardBytes] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  if (!memory) return cudaSuccess;
  ++counts.waits;
  const std::lock_guard lock(mutex);
  const auto [start, bytes] = *blocks.find(static_cast<char*>(memory));
  for (size_t i = 0; i < kGuardBytes; ++i) {
    CHECK(*(start - 1 - i) == kPoison && start[bytes + i] == kPoison) << "a kernel wrote outside";
  }
  blocks.erase(start);
  delete[] (start - kGuardBytes);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  ++counts.allocations;
  if (bytes > kDeviceBytes) return Fail(cudaErrorMemoryAllocation);
  *memory = bytes ? memset(malloc(bytes), kPoison, bytes) : nullptr;
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) { return free(memory), cudaSuccess; }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  if (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice)
    RequireOnDevice(to, bytes);
  if (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice) {
    RequireOnDevice(from, bytes);
  }
  if (bytes) memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  counts.waits += !IsOnDevice(to, bytes) || !IsOnDevice(from, bytes);
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}

cudaError_t cudaMemset(void* memory, int value, size_t bytes) {
  ++counts.launches;
  RequireOnDevice(memory, bytes);
  if (bytes) memset(memory, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return ++counts.waits, cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaDeviceSynchronize(); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned int) {
  return *stream = new CUstream_st, cudaSuccess;
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned int) { return cudaSuccess; }

cudaError_t cudaEventCreate(cudaEvent_t* event) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int) {
  return cudaEventCreate(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return event->recorded = std::chrono::steady_clock::now(), cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count();
  return cudaSuccess;
}

// The real cuRAND does the rest, on the host.
curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  return curandCreateGeneratorHost(generator, type);
}
