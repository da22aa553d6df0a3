#ifndef CAFFE_GPU_CONVOLVER_HPP_
#define CAFFE_GPU_CONVOLVER_HPP_

#include <optional>

#include "gpu/descriptors.hpp"
#include "gpu/gradients.hpp"

namespace caffe::gpu {

/// `input` and `output` are images, channels, and then two or three spatial sizes.
struct ConvolutionShape {
  std::vector<int> input, output, weights;
  const int *pad, *stride, *dilation;
  int groups;
};

/// cuDNN's three products for one shape, each over the whole batch.
template <typename Dtype>
class Convolver {
 public:
  explicit Convolver(const ConvolutionShape& shape);

  /// False if cuDNN has no acceptable algorithm for one of them.
  bool IsUsable() const { return forward_ && input_gradient_ && weight_gradient_; }

  void Forward(const Dtype* x, const Dtype* w, Dtype* y) const;
  void InputGradient(const Dtype* dy, const Dtype* w, Dtype* dx) const;
  void AddWeightGradient(const Dtype* x, const Dtype* dy, Gradient<Dtype> dw) const;

  const TensorDescriptor<Dtype> input, output;

 private:
  template <typename Algorithm>
  struct Plan {
    Algorithm algorithm;
    size_t workspace_bytes;
  };

  template <typename Result, typename Rank, typename Measure, typename... Operands>
  static std::optional<Plan<decltype(Result::algo)>> Choose(Rank rank, Measure measure,
                                                            const Operands&... operands);

  FilterDescriptor weights_;
  ConvolutionDescriptor window_;
  std::optional<Plan<cudnnConvolutionFwdAlgo_t>> forward_;
  std::optional<Plan<cudnnConvolutionBwdDataAlgo_t>> input_gradient_;
  std::optional<Plan<cudnnConvolutionBwdFilterAlgo_t>> weight_gradient_;
};

}  // namespace caffe::gpu

#endif  // CAFFE_GPU_CONVOLVER_HPP_
