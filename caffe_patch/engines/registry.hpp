#ifndef CAFFE_ENGINES_REGISTRY_HPP_
#define CAFFE_ENGINES_REGISTRY_HPP_

#include <functional>
#include <string>

#include "caffe/layer.hpp"

namespace caffe::engines {

using Creator = std::function<Layer<float>*(const LayerParameter&)>;
void AddEngine(const std::string& type, Creator creator);

/// A static Engine<L> makes L the float CPU layer for `type`, wherever `accepts` holds. L derives
/// from upstream's layer, which keeps the set-up, the shapes and the GPU code.
template <typename L>
struct Engine {
  explicit Engine(const char* type, bool (*accepts)(const LayerParameter&) = nullptr) {
    AddEngine(type, [accepts](const LayerParameter& param) -> Layer<float>* {
      return !accepts || accepts(param) ? new L(param) : nullptr;
    });
  }
};

/// Whether a layer's own parameter message leaves the choice of engine to us.
template <typename Parameter>
bool IsDefaultEngine(const Parameter& parameter) {
  return parameter.engine() == Parameter::DEFAULT;
}

}  // namespace caffe::engines

#endif  // CAFFE_ENGINES_REGISTRY_HPP_
