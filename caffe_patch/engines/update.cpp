// Every solver's update in one pass. As upstream does, it leaves the step taken in the diff.
#include <string_view>

#include "caffe/net.hpp"
#include "caffe/util/cpu_loops.hpp"
#include "caffe/util/shakeout_math.hpp"
#include "engines/hooks.hpp"

namespace caffe {
namespace {

struct Parameter {
  int count;
  float *weights, *diff;
  float normalizer, l1, l2;

  /// Subtracts rule(i, regularised gradient) from each weight.
  template <typename Rule>
  void Update(Rule rule) const {
    ParallelFor(count, [*this, rule](int64_t i) {
      const float w = weights[i];
      const float decay = (l2 != 0 ? l2 * w : 0.f) + l1 * shakeout::Sign(w);
      const float step = rule(i, normalizer * diff[i] + decay);
      diff[i] = step;
      weights[i] = w - step;
    });
  }
};

void Apply(std::string_view type, const SolverParameter& solver, int iteration, float rate,
           const Parameter& parameter, float* first, float* second) {
  const float momentum = solver.momentum(), delta = solver.delta();
  if (type == "SGD") {
    parameter.Update([=](int64_t i, float g) { return first[i] = rate * g + momentum * first[i]; });
  } else if (type == "Nesterov") {
    parameter.Update([=](int64_t i, float g) {
      const float before = first[i];
      first[i] = rate * g + momentum * before;
      return (1 + momentum) * first[i] - momentum * before;
    });
  } else if (type == "AdaGrad" || type == "RMSProp") {
    const float old_share = type == "AdaGrad" ? 1 : solver.rms_decay();
    const float new_share = type == "AdaGrad" ? 1 : 1 - old_share;
    parameter.Update([=](int64_t i, float g) {
      first[i] = new_share * g * g + old_share * first[i];
      return rate * g / (std::sqrt(first[i]) + delta);
    });
  } else if (type == "AdaDelta") {
    parameter.Update([=](int64_t i, float g) {
      first[i] = (1 - momentum) * g * g + momentum * first[i];
      const float step = g * std::sqrt((second[i] + delta) / (first[i] + delta));
      second[i] = (1 - momentum) * step * step + momentum * second[i];
      return rate * step;
    });
  } else {
    const float beta2 = solver.momentum2();
    const float corrected = rate * std::sqrt(1 - std::pow(beta2, iteration + 1)) /
                            (1 - std::pow(momentum, iteration + 1));
    parameter.Update([=](int64_t i, float g) {
      first[i] = (1 - momentum) * g + momentum * first[i];
      second[i] = (1 - beta2) * g * g + beta2 * second[i];
      return corrected * first[i] / (std::sqrt(second[i]) + delta);
    });
  }
}

}  // namespace

template <>
bool FastUpdate(const char* solver_type, const SolverParameter& solver, int iteration, float rate,
                const Net<float>& net, const std::vector<shared_ptr<Blob<float>>>& history) {
  const std::vector<Blob<float>*>& blobs = net.learnable_params();
  for (size_t i = 0; i < blobs.size(); ++i) {
    REQUIRE(blobs[i]->count() == history[i]->count()) << "a weight blob was resized while training";
  }
  const std::string_view type = solver_type;
  const bool has_second = type == "AdaDelta" || type == "Adam";
  const bool is_known =
      has_second || type == "SGD" || type == "Nesterov" || type == "AdaGrad" || type == "RMSProp";
  if (!is_known || !FastEnginesEnabled() || Caffe::mode() != Caffe::CPU) return false;

  const bool is_l1 = solver.regularization_type() == "L1";
  for (size_t i = 0; i < blobs.size(); ++i) {
    const float decay = solver.weight_decay() * net.params_weight_decay()[i];
    const Parameter parameter = {
        blobs[i]->count(),
        blobs[i]->mutable_cpu_data(),
        blobs[i]->mutable_cpu_diff(),
        1.f / solver.iter_size(),
        (is_l1 ? decay : 0) + solver.l1_decay() * net.params_weight_decay()[i],
        is_l1 ? 0 : decay};
    Apply(type, solver, iteration, rate * net.params_lr()[i], parameter,
          history[i]->mutable_cpu_data(),
          has_second ? history[blobs.size() + i]->mutable_cpu_data() : nullptr);
  }
  return true;
}

template <>
bool FastUpdate(const char*, const SolverParameter&, int, double, const Net<double>&,
                const std::vector<shared_ptr<Blob<double>>>&) {
  return false;
}

}  // namespace caffe
