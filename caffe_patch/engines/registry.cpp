#include "engines/registry.hpp"

#include <atomic>
#include <map>
#include <string_view>

#include "engines/hooks.hpp"

namespace caffe {
namespace {

std::map<std::string, engines::Creator>& Creators() {
  static std::map<std::string, engines::Creator> creators;
  return creators;
}

std::atomic<bool>& Enabled() {
  static std::atomic<bool> enabled = [] {
    const char* variable = getenv("CAFFE_ENGINE");
    const std::string_view engine = variable && *variable ? variable : "DEFAULT";
    REQUIRE(engine == "DEFAULT" || engine == "CAFFE")
        << "CAFFE_ENGINE must be DEFAULT or CAFFE, not '" << engine << "'";
    return engine == "DEFAULT";
  }();
  return enabled;
}

}  // namespace

void engines::AddEngine(const std::string& type, Creator creator) {
  Creators()[type] = std::move(creator);
}

bool FastEnginesEnabled() { return Enabled(); }
void EnableFastEngines(bool enabled) { Enabled() = enabled; }

template <>
shared_ptr<Layer<float>> CreateFastLayer(const LayerParameter& param) {
  const auto creator = Creators().find(param.type());
  if (creator == Creators().end() || !Enabled() || Caffe::mode() != Caffe::CPU) return nullptr;
  return shared_ptr<Layer<float>>(creator->second(param));
}

template <>
shared_ptr<Layer<double>> CreateFastLayer(const LayerParameter&) {
  return nullptr;
}

}  // namespace caffe
