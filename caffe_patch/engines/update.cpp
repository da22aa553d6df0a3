#include "engines/update.hpp"

#include "caffe/net.hpp"
#include "caffe/util/on_cpu.hpp"
#include "engines/hooks.hpp"

namespace caffe {

#ifdef CPU_ONLY
void engines::ApplyOnGpu(const BlobUpdate&) { NO_GPU; }
#endif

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
  if (!is_known || !FastEnginesEnabled()) return false;

  const auto apply = Caffe::mode() == Caffe::CPU ? engines::Apply<OnCpu> : engines::ApplyOnGpu;
  const bool is_l1 = solver.regularization_type() == "L1";
  for (size_t i = 0; i < blobs.size(); ++i) {
    const float decay = solver.weight_decay() * net.params_weight_decay()[i];
    const float l1 = (is_l1 ? decay : 0) + solver.l1_decay() * net.params_weight_decay()[i];
    apply({type, solver, iteration, rate * net.params_lr()[i], l1, is_l1 ? 0 : decay, blobs[i],
           history[i].get(), has_second ? history[blobs.size() + i].get() : nullptr});
  }
  return true;
}

template <>
bool FastUpdate(const char*, const SolverParameter&, int, double, const Net<double>&,
                const std::vector<shared_ptr<Blob<double>>>&) {
  return false;
}

}  // namespace caffe
