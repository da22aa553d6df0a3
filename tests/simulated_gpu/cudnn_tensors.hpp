// Descriptors are the real cuDNN's, which needs no card for them, and are read back from it.
#ifndef SIMULATED_GPU_CUDNN_TENSORS_HPP_
#define SIMULATED_GPU_CUDNN_TENSORS_HPP_

#include <cudnn.h>
#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <vector>

#include "device.hpp"

namespace simulated {

inline void Ok(cudnnStatus_t status) { CHECK_EQ(status, CUDNN_STATUS_SUCCESS); }

/// A dense tensor or filter. `dims` ends in ones where it has fewer than five axes.
struct Tensor {
  explicit Tensor(cudnnTensorDescriptor_t descriptor) {
    std::array<int, 5> strides;
    Ok(cudnnGetTensorNdDescriptor(descriptor, 5, &type, &axes, dims.data(), strides.data()));
    CHECK_GE(axes, 4);
    for (int axis = 0; axis < axes; ++axis) CHECK_EQ(strides[axis], count(axis + 1));
  }
  explicit Tensor(cudnnFilterDescriptor_t descriptor) {
    cudnnTensorFormat_t format;
    Ok(cudnnGetFilterNdDescriptor(descriptor, 5, &type, &format, &axes, dims.data()));
    CHECK_EQ(format, CUDNN_TENSOR_NCHW);
    std::fill(dims.begin() + axes, dims.end(), 1);
  }

  int64_t count(int from = 0) const { return from < 5 ? dims[from] * count(from + 1) : 1; }

  std::vector<double> Read(const void* memory) const {
    RequireOnDevice(memory, count() * (type == CUDNN_DATA_FLOAT ? 4 : 8));
    std::vector<double> values(count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = At(memory, i);
    return values;
  }

  /// Launches memory = alpha * compute() + beta * memory, where a beta of 0 ignores what was there.
  template <typename Compute>
  cudnnStatus_t Blend(const void* alpha, Compute compute, const void* beta, void* memory) const {
    Enqueue([=, self = *this, added = At(alpha, 0), kept = At(beta, 0)] {
      const std::vector<double> values = compute(), before = self.Read(memory);
      for (size_t i = 0; i < before.size(); ++i) {
        const double sum = added * values[i] + (kept ? kept * before[i] : 0);
        self.type == CUDNN_DATA_FLOAT ? static_cast<float*>(memory)[i] = sum
                                      : static_cast<double*>(memory)[i] = sum;
      }
    });
    return CUDNN_STATUS_SUCCESS;
  }

  double At(const void* memory, size_t i) const {
    return type == CUDNN_DATA_FLOAT ? static_cast<const float*>(memory)[i]
                                    : static_cast<const double*>(memory)[i];
  }

  cudnnDataType_t type;
  int axes;
  std::array<int, 5> dims{1, 1, 1, 1, 1};
};

}  // namespace simulated

#endif  // SIMULATED_GPU_CUDNN_TENSORS_HPP_
