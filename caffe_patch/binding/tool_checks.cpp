#include "binding/tool_checks.hpp"

#include <charconv>
#include <filesystem>
#include <set>

namespace caffe {
namespace {

namespace fs = std::filesystem;

bool HasUnknownFields(const google::protobuf::Message& message) {
  return !message.GetReflection()->GetUnknownFields(message).empty();
}

}  // namespace

int ParseCount(const char* name, const std::string& text, int least) {
  int count = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, count);
  REQUIRE(parsed.ec == std::errc() && parsed.ptr == end && count >= least)
      << name << " must be a whole number from " << least << " to 2^31 - 1, not '" << text << "'";
  return count;
}

void CheckFeatureNet(const Net<float>& net, const std::vector<std::string>& blob_names) {
  REQUIRE(net.num_inputs() == 0) << "nothing fills the input '"
                                 << net.blob_names()[net.input_blob_indices()[0]]
                                 << "': the net needs a data layer in its place";
  for (const std::string& name : blob_names) {
    const Blob<float>& blob = *net.blob_by_name(name);
    REQUIRE(blob.num_axes() <= 4 && blob.count() > 0)
        << "a record holds at most three axes, and at least one value, but the blob '" << name
        << "' has the shape " << blob.shape_string();
  }
}

std::list<Staging> StageDatabases(const std::vector<std::string>& names) {
  std::list<Staging> databases;
  std::set<fs::path> taken;
  for (const std::string& name : names) {
    REQUIRE(!name.empty()) << "a database's name is empty";
    REQUIRE(!fs::exists(name) || (fs::is_directory(name) && fs::is_empty(name)))
        << "'" << name << "' already exists";
    REQUIRE(taken.insert(fs::weakly_canonical(fs::absolute(name)) / "").second)
        << "'" << name << "' is named twice: each blob needs a database of its own";
    databases.emplace_back(name, Staging::kFolder);
  }
  return databases;
}

void RequireOtherFile(const std::string& input, const std::string& output) {
  std::error_code absent;
  REQUIRE(!fs::is_regular_file(input, absent) || !fs::equivalent(input, output, absent))
      << "'" << output << "' is the input: name another file. An upgrade drops comments, and "
      << "cannot be undone";
}

void CheckUpgradable(const NetParameter& net, const std::string& path, bool is_model) {
  const ErrorContext context("file", path);
  REQUIRE(net.layer_size() + net.layers_size() + net.input_size() > 0)
      << "it has no layers, so it is not a " << (is_model ? "model" : "net");
  REQUIRE(!net.layer_size() || !net.layers_size())
      << "it mixes 'layer' with the older 'layers'; use one form throughout";
  for (const V1LayerParameter& layer : net.layers()) {
    REQUIRE(!HasUnknownFields(layer) && !HasUnknownFields(layer.layer()))
        << "the layer '" << (layer.has_layer() ? layer.layer().name() : layer.name())
        << "' has a type or fields from a fork of Caffe, which the upgrade would lose";
  }
  const int inputs = net.input_size(), shapes = net.input_shape_size(), dims = net.input_dim_size();
  const bool model_without_shapes = is_model && !shapes && !dims;
  REQUIRE(model_without_shapes || (shapes == inputs && !dims) || (dims == 4 * inputs && !shapes))
      << "each input needs either one input_shape or four input_dim";
}

void RequireUpgraded(bool succeeded, const std::string& path) {
  REQUIRE(succeeded) << "a part of '" << path
                     << "' cannot be upgraded (see above), so nothing was written";
}

}  // namespace caffe
