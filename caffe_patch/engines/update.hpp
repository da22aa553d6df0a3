// Every solver's update in one pass over each blob, on either device. As upstream does, it leaves
// the step taken in the diff.
#ifndef CAFFE_ENGINES_UPDATE_HPP_
#define CAFFE_ENGINES_UPDATE_HPP_

#include <cmath>
#include <string_view>

#include "caffe/blob.hpp"
#include "caffe/util/shakeout_math.hpp"

namespace caffe::engines {

/// One blob's update. `second` is the history that only AdaDelta and Adam have.
struct BlobUpdate {
  std::string_view type;
  const SolverParameter& solver;
  int iteration;
  float rate, l1, l2;
  Blob<float>*blob, *first, *second;
};

struct Parameter {
  int count;
  float *weights, *diff;
  float normalizer, l1, l2;
};

/// Subtracts rule(i, regularised gradient) from a weight.
template <typename Rule>
struct Descent {
  Parameter parameter;
  Rule rule;

  SHAKEOUT_INLINE void operator()(int64_t i) const {
    const float w = parameter.weights[i], l1 = parameter.l1, l2 = parameter.l2;
    const float decay = (l2 != 0 ? l2 * w : 0.f) + l1 * shakeout::Sign(w);
    const float step = rule(i, parameter.normalizer * parameter.diff[i] + decay);
    parameter.diff[i] = step;
    parameter.weights[i] = w - step;
  }
};

template <typename Device, typename Rule>
void Descend(const Parameter& parameter, Rule rule) {
  Device::For(parameter.count, Descent<Rule>{parameter, rule});
}

template <typename Device>
void Apply(const BlobUpdate& update) {
  const SolverParameter& solver = update.solver;
  const Parameter parameter = {update.blob->count(),
                               Device::MutableData(*update.blob),
                               Device::MutableDiff(*update.blob),
                               1.f / solver.iter_size(),
                               update.l1,
                               update.l2};
  float* first = Device::MutableData(*update.first);
  float* second = update.second ? Device::MutableData(*update.second) : nullptr;
  const float rate = update.rate, momentum = solver.momentum(), delta = solver.delta();
  const std::string_view type = update.type;
  if (type == "SGD") {
    Descend<Device>(parameter, [=] SHAKEOUT_ANY_DEVICE(int64_t i, float g) {
      return first[i] = rate * g + momentum * first[i];
    });
  } else if (type == "Nesterov") {
    Descend<Device>(parameter, [=] SHAKEOUT_ANY_DEVICE(int64_t i, float g) {
      const float before = first[i];
      first[i] = rate * g + momentum * before;
      return (1 + momentum) * first[i] - momentum * before;
    });
  } else if (type == "AdaGrad" || type == "RMSProp") {
    const float old_share = type == "AdaGrad" ? 1 : solver.rms_decay();
    const float new_share = type == "AdaGrad" ? 1 : 1 - old_share;
    Descend<Device>(parameter, [=] SHAKEOUT_ANY_DEVICE(int64_t i, float g) {
      first[i] = new_share * g * g + old_share * first[i];
      return rate * g / (sqrtf(first[i]) + delta);
    });
  } else if (type == "AdaDelta") {
    Descend<Device>(parameter, [=] SHAKEOUT_ANY_DEVICE(int64_t i, float g) {
      first[i] = (1 - momentum) * g * g + momentum * first[i];
      const float step = g * sqrtf((second[i] + delta) / (first[i] + delta));
      second[i] = (1 - momentum) * step * step + momentum * second[i];
      return rate * step;
    });
  } else {
    const float beta2 = solver.momentum2();
    const float corrected = rate * std::sqrt(1 - std::pow(beta2, update.iteration + 1)) /
                            (1 - std::pow(momentum, update.iteration + 1));
    Descend<Device>(parameter, [=] SHAKEOUT_ANY_DEVICE(int64_t i, float g) {
      first[i] = (1 - momentum) * g + momentum * first[i];
      second[i] = (1 - beta2) * g * g + beta2 * second[i];
      return corrected * first[i] / (sqrtf(second[i]) + delta);
    });
  }
}

void ApplyOnGpu(const BlobUpdate& update);

}  // namespace caffe::engines

#endif  // CAFFE_ENGINES_UPDATE_HPP_
