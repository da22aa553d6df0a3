#include "runtime/wiring_checks.hpp"

#include <set>
#include <string>

namespace caffe {

void CheckInPlaceIsSafe(const LayerParameter& layer) {
  static const std::set<std::string> unsafe = {
      "ArgMax", "BatchReindex", "Convolution", "Crop",    "Deconvolution", "Eltwise", "Embed",
      "Im2col", "InnerProduct", "LRN",         "Pooling", "Reduction",     "SPP",     "Tile"};
  const bool product_for_inference = layer.type() == "Eltwise" && layer.phase() == TEST &&
                                     layer.eltwise_param().operation() == EltwiseParameter::PROD;
  const bool regroups = (layer.type() == "Concat" && layer.bottom_size() > 1) ||
                        (layer.type() == "Slice" && layer.top_size() > 1);
  if (product_for_inference || !(regroups || unsafe.count(layer.type()))) return;
  for (int i = 0; i < layer.top_size() && i < layer.bottom_size(); ++i) {
    REQUIRE(layer.top(i) != layer.bottom(i))
        << layer.type() << " cannot work in place: give top '" << layer.top(i) << "' a new name";
  }
}

bool AcceptsEmptyBottoms(const LayerParameter& layer) {
  // The others divide by a size. A Filter layer or an Input without a shape makes empty blobs.
  static const std::set<std::string> accepting = {
      "AbsVal",  "BatchReindex", "BNLL",   "Clip",     "Concat",   "Convolution",  "Dropout",
      "ELU",     "Eltwise",      "Exp",    "Filter",   "Flatten",  "InnerProduct", "Log",
      "Pooling", "Power",        "Python", "ReLU",     "Shakeout", "Sigmoid",      "Silence",
      "Split",   "Swish",        "TanH",   "Threshold"};
  return accepting.count(layer.type());
}

}  // namespace caffe
