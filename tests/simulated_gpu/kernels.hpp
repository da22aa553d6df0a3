// Lets g++ compile CUDA kernels, and runs their threads one after another.
#ifndef SIMULATED_GPU_KERNELS_HPP_
#define SIMULATED_GPU_KERNELS_HPP_

#include <math.h>

#include <algorithm>

#include "device.hpp"

#undef __shared__
#define __shared__ static thread_local
// A block runs up to its one barrier, and then again from the start and through it.
#define __syncthreads() \
  if (!simulated::passes_barrier && (simulated::met_barrier = true)) return

struct ThreadIndex {
  unsigned int x;
};
static thread_local ThreadIndex threadIdx, blockIdx, blockDim, gridDim;

#undef __grid_constant__
#define __grid_constant__ &  // Not copied for each thread.
#define __fmul_rn(a, b) ((a) * (b))

// CUDA's versions for floats pass over NaN.
inline int min(int a, int b) { return std::min(a, b); }
inline int max(int a, int b) { return std::max(a, b); }
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

namespace simulated {

static thread_local bool passes_barrier, met_barrier;

template <typename Kernel>
auto Launch(Kernel kernel, int64_t blocks, int64_t threads, size_t = 0, cudaStream_t = nullptr) {
  return [=](auto... arguments) {
    if (!AcceptLaunch(blocks, threads)) return;
    Enqueue([=] {
      gridDim.x = blocks;
      blockDim.x = threads;
      // Backwards, so that code which counts on the order of a plain loop shows.
      for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
        met_barrier = false;
        do {
          passes_barrier = met_barrier;
          for (threadIdx.x = threads; threadIdx.x-- > 0;) kernel(arguments...);
        } while (met_barrier && !passes_barrier);
      }
    });
  };
}

}  // namespace simulated

#endif  // SIMULATED_GPU_KERNELS_HPP_
