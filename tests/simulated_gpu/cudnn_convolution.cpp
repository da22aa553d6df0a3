// cuDNN's convolutions, by their definition. Each has four algorithms, of which only the last
// should be chosen by default.
#include <random>

#include "cudnn_tensors.hpp"

struct cudnnContext {};

namespace simulated {
namespace {

enum Algorithm { kUnsupported, kUnrepeatable, kGreedy, kSound, kAlgorithms };

size_t WorkspaceBytes(int algorithm) { return algorithm == kGreedy ? size_t{1} << 40 : 1000; }

template <typename Result>
cudnnStatus_t Rank(int room, int* count, Result* results) {
  *count = std::min<int>(room, kAlgorithms);
  for (int i = 0; i < *count; ++i) {
    results[i] = {static_cast<decltype(Result::algo)>(i),
                  i == kUnsupported ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS};
    results[i].determinism = i == kUnrepeatable ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
  }
  return CUDNN_STATUS_SUCCESS;
}

struct Convolution {
  Convolution(cudnnTensorDescriptor_t input, cudnnFilterDescriptor_t filter,
              cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t output, int algorithm,
              void* workspace, size_t bytes)
      : x(input), w(filter), y(output), repeats(algorithm != kUnrepeatable) {
    CHECK(algorithm != kUnsupported && bytes >= WorkspaceBytes(algorithm));
    RequireOnDevice(workspace, bytes);
    std::array<int, 5> expected{1, 1, 1, 1, 1};
    Ok(cudnnGetConvolutionNdForwardOutputDim(window, input, filter, y.axes, expected.data()));
    CHECK(expected == y.dims);
    int axes;
    cudnnConvolutionMode_t mode;
    cudnnDataType_t type;
    Ok(cudnnGetConvolutionNdDescriptor(window, 3, &axes, pad, stride, dilation, &mode, &type));
    CHECK(mode == CUDNN_CROSS_CORRELATION && type == x.type && type == w.type && type == y.type);
    Ok(cudnnGetConvolutionGroupCount(window, &groups));
    cudnnMathType_t math;
    Ok(cudnnGetConvolutionMathType(window, &math));
    rounds = type == CUDNN_DATA_FLOAT && math != CUDNN_FMA_MATH;
  }

  std::vector<double> Operand(const Tensor& tensor, const void* memory) const {
    std::vector<double> values = tensor.Read(memory);
    const double error = repeats ? 0 : 1e-6 * std::random_device()() / UINT32_MAX;
    for (double& value : values) value = (rounds ? AsTf32(value) : value) * (1 + error);
    return values;
  }

  /// Calls connect(x's index, w's index, y's index) for every product.
  template <typename Connect>
  void ForEachProduct(Connect connect) const {
    std::vector<std::array<int, 3>> links;  // Within one plane of each.
    for (int out = 0; out < y.count(2); ++out) {
      for (int tap = 0; tap < w.count(2); ++tap) {
        int in = 0;
        for (int axis = 0; axis < 3 && in >= 0; ++axis) {
          const auto along = [axis](const Tensor& t, int i) {
            return i / t.count(axis + 3) % t.dims[axis + 2];
          };
          const int at = along(y, out) * stride[axis] - pad[axis] + along(w, tap) * dilation[axis];
          in = at >= 0 && at < x.dims[axis + 2] ? in * x.dims[axis + 2] + at : -1;
        }
        if (in >= 0) links.push_back({in, tap, out});
      }
    }
    for (int plane = 0; plane < y.dims[0] * y.dims[1]; ++plane) {
      const int image = plane / y.dims[1], filter = plane % y.dims[1];
      const int first = image * x.dims[1] + filter / (y.dims[1] / groups) * w.dims[1];
      for (int channel = 0; channel < w.dims[1]; ++channel) {
        const int64_t xs = (first + channel) * x.count(2), ys = plane * y.count(2);
        const int64_t ws = (filter * w.dims[1] + channel) * w.count(2);
        for (const auto& [in, tap, out] : links) connect(xs + in, ws + tap, ys + out);
      }
    }
  }

  Tensor x, w, y;
  int pad[3] = {0, 0, 0}, stride[3] = {1, 1, 1}, dilation[3] = {1, 1, 1}, groups;
  bool repeats, rounds;
};

}  // namespace
}  // namespace simulated

using namespace simulated;
using Images = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;
using Window = cudnnConvolutionDescriptor_t;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return *handle = new cudnnContext, CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

#define DEFINE_ALGORITHMS(Product, Short, ...)                                                \
  cudnnStatus_t cudnnGetConvolution##Product##Algorithm_v7(                                   \
      cudnnHandle_t, __VA_ARGS__, int room, int* count,                                       \
      cudnnConvolution##Short##AlgoPerf_t* results) {                                         \
    return Rank(room, count, results);                                                        \
  }                                                                                           \
  cudnnStatus_t cudnnGetConvolution##Product##WorkspaceSize(                                  \
      cudnnHandle_t, __VA_ARGS__, cudnnConvolution##Short##Algo_t algorithm, size_t* bytes) { \
    return *bytes = WorkspaceBytes(algorithm), CUDNN_STATUS_SUCCESS;                          \
  }

DEFINE_ALGORITHMS(Forward, Fwd, Images, Filter, Window, Images)
DEFINE_ALGORITHMS(BackwardData, BwdData, Filter, Images, Window, Images)
DEFINE_ALGORITHMS(BackwardFilter, BwdFilter, Images, Images, Window, Filter)

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t, const void* alpha, Images input, const void* x,
                                      Filter filter, const void* w, Window window,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t bytes, const void* beta, Images output, void* y) {
  const Convolution c(input, filter, window, output, algorithm, workspace, bytes);
  const auto compute = [=] {
    std::vector<double> xs = c.Operand(c.x, x), ws = c.Operand(c.w, w), ys(c.y.count());
    c.ForEachProduct([&](int64_t i, int64_t j, int64_t k) { ys[k] += xs[i] * ws[j]; });
    return ys;
  };
  return c.y.Blend(alpha, compute, beta, y);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t, const void* alpha, Filter filter,
                                           const void* w, Images output, const void* dy,
                                           Window window, cudnnConvolutionBwdDataAlgo_t algorithm,
                                           void* workspace, size_t bytes, const void* beta,
                                           Images input, void* dx) {
  const Convolution c(input, filter, window, output, algorithm, workspace, bytes);
  const auto compute = [=] {
    std::vector<double> xs(c.x.count()), ws = c.Operand(c.w, w), ys = c.Operand(c.y, dy);
    c.ForEachProduct([&](int64_t i, int64_t j, int64_t k) { xs[i] += ws[j] * ys[k]; });
    return xs;
  };
  return c.x.Blend(alpha, compute, beta, dx);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t, const void* alpha, Images input,
                                             const void* x, Images output, const void* dy,
                                             Window window,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, size_t bytes, const void* beta,
                                             Filter filter, void* dw) {
  const Convolution c(input, filter, window, output, algorithm, workspace, bytes);
  const auto compute = [=] {
    std::vector<double> xs = c.Operand(c.x, x), ws(c.w.count()), ys = c.Operand(c.y, dy);
    c.ForEachProduct([&](int64_t i, int64_t j, int64_t k) { ws[j] += xs[i] * ys[k]; });
    return ws;
  };
  return c.w.Blend(alpha, compute, beta, dw);
}
