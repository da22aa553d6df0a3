#ifndef CAFFE_ENGINES_CONVOLVER_HPP_
#define CAFFE_ENGINES_CONVOLVER_HPP_

#include <array>
#include <memory>

#include "engines/layout.hpp"

namespace caffe::engines {

/// A 2-D convolution. Pairs are (height, width); channel counts are over all groups.
struct ConvolutionShape {
  using Pair = std::array<int, 2>;

  int images, groups, in_channels, out_channels;
  Pair input, output, kernel, stride, pad, dilation;
  int threads;

  bool operator==(const ConvolutionShape& other) const {
    return !memcmp(this, &other, sizeof other);
  }
};

/// An algorithm for one shape. Images are channels-last, and weights in Caffe's layout. Every
/// output is overwritten.
class Convolver {
 public:
  virtual ~Convolver() = default;
  /// `bias` may be null.
  virtual void Forward(const float* x, const Tensor& weights, const float* bias, float* y) = 0;
  virtual void InputGradient(const float* dy, const Tensor& weights, float* dx) = 0;
  virtual void WeightGradient(const float* x, const float* dy, float* dw) = 0;
};

std::unique_ptr<Convolver> CreateDirectConvolver(const ConvolutionShape& shape);

/// Each is null where its algorithm does not apply, or would not pay.
std::unique_ptr<Convolver> CreatePatchConvolver(const ConvolutionShape& shape);
std::unique_ptr<Convolver> CreateWinogradConvolver(const ConvolutionShape& shape);

}  // namespace caffe::engines

#endif  // CAFFE_ENGINES_CONVOLVER_HPP_
