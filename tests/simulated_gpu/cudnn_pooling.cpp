// cuDNN's 2-D pooling, by its definition.
#include <cmath>

#include "cudnn_tensors.hpp"

namespace simulated {
namespace {

struct Pooling {
  Pooling(cudnnPoolingDescriptor_t window, cudnnTensorDescriptor_t input,
          cudnnTensorDescriptor_t output)
      : x(input), y(output) {
    int axes;
    Ok(cudnnGetPoolingNdDescriptor(window, 2, &mode, &nan, &axes, kernel, pad, stride));
    CHECK(IsMax() || mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING);
    std::array<int, 5> expected{1, 1, 1, 1, 1};
    Ok(cudnnGetPoolingNdForwardOutputDim(window, input, 4, expected.data()));
    CHECK(expected == y.dims);
  }

  bool IsMax() const { return mode == CUDNN_POOLING_MAX_DETERMINISTIC; }
  int area() const { return kernel[0] * kernel[1]; }

  std::vector<int64_t> InputsOf(int64_t output) const {
    std::vector<int64_t> inputs;
    for (int tap = 0; tap < area(); ++tap) {
      const int row = output / y.dims[3] % y.dims[2] * stride[0] - pad[0] + tap / kernel[1];
      const int column = output % y.dims[3] * stride[1] - pad[1] + tap % kernel[1];
      if (row < 0 || row >= x.dims[2] || column < 0 || column >= x.dims[3]) continue;
      inputs.push_back(output / y.count(2) * x.count(2) + row * x.dims[3] + column);
    }
    return inputs;
  }

  Tensor x, y;
  cudnnPoolingMode_t mode;
  cudnnNanPropagation_t nan;
  int kernel[2], pad[2], stride[2];
};

}  // namespace
}  // namespace simulated

using namespace simulated;
using Images = cudnnTensorDescriptor_t;

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t, cudnnPoolingDescriptor_t window, const void* alpha,
                                  Images input, const void* x, const void* beta, Images output,
                                  void* y) {
  const Pooling p(window, input, output);
  const auto compute = [=] {
    std::vector<double> xs = p.x.Read(x), ys(p.y.count(), p.IsMax() ? -INFINITY : 0);
    for (size_t out = 0; out < ys.size(); ++out) {
      for (int64_t in : p.InputsOf(out)) {
        const bool wins = xs[in] > ys[out] || (std::isnan(xs[in]) && p.nan == CUDNN_PROPAGATE_NAN);
        ys[out] = !p.IsMax() ? ys[out] + xs[in] / p.area() : wins ? xs[in] : ys[out];
      }
    }
    return ys;
  };
  return p.y.Blend(alpha, compute, beta, y);
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t, cudnnPoolingDescriptor_t window,
                                   const void* alpha, Images output, const void* y, Images,
                                   const void* dy, Images input, const void* x, const void* beta,
                                   Images, void* dx) {
  const Pooling p(window, input, output);
  const auto compute = [=] {
    std::vector<double> xs = p.x.Read(x), ys = p.y.Read(y), dys = p.y.Read(dy), dxs(xs.size());
    for (size_t out = 0; out < ys.size(); ++out) {
      for (int64_t in : p.InputsOf(out)) {
        if (p.IsMax() && xs[in] != ys[out]) continue;
        dxs[in] += p.IsMax() ? dys[out] : dys[out] / p.area();
        if (p.IsMax()) break;
      }
    }
    return dxs;
  };
  return p.x.Blend(alpha, compute, beta, dx);
}
