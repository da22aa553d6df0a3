// The forward pass for inputs with few channels, such as a net's first, where oneDNN reaches a
// third to three quarters of the peak. Each image is laid out as [output column][row][kernel
// column][channel], which makes every patch contiguous for a copy of only the kernel's width.
#include "engines/buffer.hpp"
#include "engines/convolver.hpp"
#include "engines/small_products.hpp"
#include "engines/vectors.hpp"

namespace caffe::engines {
namespace {

class PatchConvolver : public Convolver {
 public:
  explicit PatchConvolver(const ConvolutionShape& s)
      : s_(s),
        direct_(CreateDirectConvolver(s)),
        run_(s.kernel[1] * s.in_channels),
        depth_(s.kernel[0] * run_),
        strip_((s.input[0] + 2 * s.pad[0]) * run_ + kMaxLanes),
        outputs_(RoundUp(s.out_channels, kMaxLanes)),
        workspaces_(PartCount(s.images, kElementsPerThread)) {
    for (Workspace& w : workspaces_) {
      w.padded.Reserve((s.input[0] + 2 * s.pad[0]) * PaddedRow() + kMaxLanes);
      w.patches.Reserve(s.output[1] * strip_);
      w.line.Reserve(s.output[1] * outputs_);
    }
    zeros_.Reserve(outputs_);
    packed_.Reserve(depth_ * outputs_);
  }

  void Forward(const float* x, const Tensor& weights, const float* bias, float* y) override {
    if (derivation_.IsStale(weights)) Pack(weights.Read(Layout::kPlain));
    const int64_t width = s_.output[1], channels = s_.out_channels, stride = outputs_;
    const float* offsets = bias ? bias : zeros_.data();
    ForEachImage(x, [&](Workspace& w, int64_t image) {
      float* line = w.line.data();
      for (int row = 0; row < s_.output[0]; ++row) {
        float* out = y + (image * s_.output[0] + row) * width * channels;
        // The output's lines arrive from memory while the product runs.
        for (int64_t i = 0; i < width * channels; i += kMaxLanes) __builtin_prefetch(out + i);
        const Matrices<const float> patches = {w.patches.data() + row * RowStep(), 0, strip_};
        MultiplySmall(1, width, channels, depth_, patches, {packed_.data(), 0, stride},
                      {line, 0, stride}, false);
        Vectorized([=](auto lanes) {
          CoverWithVectors<decltype(lanes)::value>(channels, [=](auto fitted, int c) {
            constexpr int kLanes = decltype(fitted)::value;
            const auto offset = Load<kLanes>(offsets + c);
            for (int64_t i = 0; i < width; ++i) {
              Store(out + i * channels + c, Load<kLanes>(line + i * stride + c) + offset);
            }
          });
        });
      }
    });
  }

  void InputGradient(const float* dy, const Tensor& weights, float* dx) override {
    direct_->InputGradient(dy, weights, dx);
  }

  void WeightGradient(const float* x, const float* dy, float* dw) override {
    direct_->WeightGradient(x, dy, dw);
  }

 private:
  struct Workspace {
    Buffer<float> padded, patches, line;
  };

  int64_t PaddedRow() const { return int64_t{s_.input[1] + 2 * s_.pad[1]} * s_.in_channels; }
  int64_t RowStep() const { return int64_t{s_.stride[0]} * run_; }

  /// To [row][column][channel][output].
  void Pack(const float* plain) {
    const int taps = s_.kernel[0] * s_.kernel[1];
    for (int64_t output = 0; output < s_.out_channels; ++output) {
      for (int channel = 0; channel < s_.in_channels; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          packed_.data()[(tap * s_.in_channels + channel) * outputs_ + output] = *plain++;
        }
      }
    }
  }

  /// Calls body(workspace with the image's patches, image).
  template <typename Body>
  void ForEachImage(const float* x, const Body& body) {
    const int64_t row = int64_t{s_.input[1]} * s_.in_channels;
    ParallelParts(s_.images, kElementsPerThread, [&](int part, int64_t begin, int64_t end) {
      Workspace& w = workspaces_[part];
      float* inside = w.padded.data() + s_.pad[0] * PaddedRow() + s_.pad[1] * s_.in_channels;
      for (int64_t image = begin; image < end; ++image) {
        for (int y = 0; y < s_.input[0]; ++y) {
          std::copy_n(x + (image * s_.input[0] + y) * row, row, inside + y * PaddedRow());
        }
        LayOut(w.padded.data(), w.patches.data());
        body(w, image);
      }
    });
  }

  void LayOut(const float* padded, float* patches) const {
    const int64_t rows = s_.input[0] + 2 * s_.pad[0], columns = s_.output[1], run = run_;
    const int64_t step = s_.stride[1] * s_.in_channels, row = PaddedRow(), strip = strip_;
    Vectorized([=](auto) {
      for (int64_t x = 0; x < columns; ++x) {
        for (int64_t y = 0; y < rows; ++y) {
          // What a vector writes past its run, the next run overwrites.
          for (int64_t i = 0; i < run; i += 8) {
            Store(patches + x * strip + y * run + i, Load<8>(padded + y * row + x * step + i));
          }
        }
      }
    });
  }

  const ConvolutionShape s_;
  const std::unique_ptr<Convolver> direct_;
  const int run_, depth_;
  const int64_t strip_, outputs_;
  std::vector<Workspace> workspaces_;
  Buffer<float> packed_, zeros_;
  Derivation derivation_;
};

}  // namespace

std::unique_ptr<Convolver> CreatePatchConvolver(const ConvolutionShape& s) {
  if (s.in_channels > 4 || s.out_channels < 8 || s.groups > 1) return nullptr;
  if (s.dilation != ConvolutionShape::Pair{1, 1} || s.images < s.threads) return nullptr;
  // An image's patches should stay in the cache.
  const double patches =
      1.0 * s.output[1] * (s.input[0] + 2 * s.pad[0]) * s.kernel[1] * s.in_channels;
  if (s.output[1] < 4 || patches > 1 << 17) return nullptr;
  return std::make_unique<PatchConvolver>(s);
}

}  // namespace caffe::engines
