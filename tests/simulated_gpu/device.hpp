// What the parts of the simulated GPU share.
#ifndef SIMULATED_GPU_DEVICE_HPP_
#define SIMULATED_GPU_DEVICE_HPP_

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <functional>

namespace simulated {

/// Of the calling thread. A wait is any call that returns only once the GPU has caught up.
struct Counts {
  int64_t allocations, waits, launches;
};
extern "C" Counts* simulated_gpu_counts();

/// Aborts unless all these bytes lie in one block from cudaMalloc.
void RequireOnDevice(const void* start, size_t bytes);

/// Counts a launch, and runs it or adds it to the thread's recording. It must hold copies of its
/// arguments, as a graph does.
void Enqueue(std::function<void()> work);
/// Counts a wait, which must not be for a recording.
void Wait();

/// With a grid that CUDA would refuse, it sets the last error and returns false.
bool AcceptLaunch(int64_t blocks, int64_t threads);

/// The ten bits of a float's fraction that tensor cores keep.
inline float AsTf32(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits &= ~uint32_t{0x1fff};
  memcpy(&value, &bits, sizeof bits);
  return value;
}

}  // namespace simulated

#endif  // SIMULATED_GPU_DEVICE_HPP_
