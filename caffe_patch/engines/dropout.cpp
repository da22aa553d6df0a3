// Dropout with Shakeout's masks, so that under one seed the two drop the same units.
#include "caffe/layers/dropout_layer.hpp"
#include "caffe/util/keep_mask.hpp"
#include "engines/layout.hpp"
#include "engines/registry.hpp"

namespace caffe::engines {
namespace {

class Dropout : public DropoutLayer<float> {
 public:
  using DropoutLayer::DropoutLayer;

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    if (phase_ == TEST) {
      if (top[0] != bottom[0]) DropoutLayer::Forward_cpu(bottom, top);
      return;
    }
    const shakeout::Factors<float> factors = {scale_, 0};
    const float* x = bottom[0]->cpu_data();
    float* y = top[0]->mutable_cpu_data();
    mask_.Draw(top[0]->count(), threshold_,
               [=](int64_t i, uint8_t kept) { y[i] = factors.OnWeights(kept) * x[i]; });
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    if (phase_ == TEST || !propagate_down[0]) {
      return DropoutLayer::Backward_cpu(top, propagate_down, bottom);
    }
    const shakeout::Factors<float> factors = {scale_, 0};
    const uint8_t* kept = mask_.Last(top[0]->count());
    const float* dy = top[0]->cpu_diff();
    float* dx = bottom[0]->mutable_cpu_diff();
    ParallelFor(top[0]->count(), [=](int64_t i) { dx[i] = factors.OnWeights(kept[i]) * dy[i]; });
  }

 private:
  KeepMask mask_;
};

const Engine<Dropout> kDropout("Dropout");

}  // namespace
}  // namespace caffe::engines
