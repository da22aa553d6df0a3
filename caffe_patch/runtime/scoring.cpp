#include "runtime/scoring.hpp"

#include <algorithm>

namespace caffe {
namespace {

struct Epoch {
  int64_t examples = 0;
  int batch_size = 0;
};

Epoch EpochOf(const Net<float>& net) {
  Epoch epoch;
  for (int i = 0; i < net.layers().size(); ++i) {
    const int64_t examples = net.layers()[i]->ExampleCount();
    if (examples == 0) continue;
    const int batch_size = net.top_vecs()[i][0]->shape(0);
    REQUIRE(epoch.examples == 0 || (epoch.examples == examples && epoch.batch_size == batch_size))
        << "the data layers differ in length or batch size, so give -iterations";
    epoch = {examples, batch_size};
  }
  return epoch;
}

/// A forward pass over the first `examples` of the next batch.
void ForwardPartOfBatch(Net<float>* net, int examples, int batch_size) {
  const std::string advice = "which has only " + std::to_string(examples) +
                             " examples; give -iterations, or a batch size that divides the data";
  const ErrorContext context("in the last batch,", advice);
  for (int i = 0; i < net->layers().size(); ++i) {
    net->ForwardFromTo(i, i);
    if (!net->bottom_vecs()[i].empty() || !net->layers()[i]->blobs().empty()) continue;
    for (Blob<float>* top : net->top_vecs()[i]) {
      vector<int> shape = top->shape();
      if (shape.empty() || shape[0] != batch_size) continue;
      shape[0] = examples;
      top->Reshape(shape);
    }
  }
}

}  // namespace

template <typename Dtype>
ScoreMeans<Dtype>::ScoreMeans(const Net<Dtype>& net) : net_(net) {
  std::vector<Output> by_blob(net.blobs().size());
  for (int layer = 0; layer < net.layers().size(); ++layer) {
    for (int top = 0; top < net.top_ids(layer).size(); ++top) {
      const int blob = net.top_ids(layer)[top];
      by_blob[blob] = {blob, top, net.layers()[layer].get(), {}, false};
    }
  }
  for (int blob : net.output_blob_indices()) {
    by_blob[blob].shown = true;
    outputs_.push_back(by_blob[blob]);
  }
  for (const Output& output : by_blob) {
    if (!output.shown && net.blob_loss_weights()[output.blob] != 0) outputs_.push_back(output);
  }
}

template <typename Dtype>
void ScoreMeans<Dtype>::Add(double batch_share) {
  for (Output& output : outputs_) {
    const Blob<Dtype>& blob = *net_.blobs()[output.blob];
    if (output.values.size() < blob.count()) output.values.resize(blob.count());
    for (int i = 0; i < blob.count(); ++i) {
      const double counted = output.layer->ExamplesBehind(output.top, i);
      const double weight = counted >= 0 ? counted : batch_share;
      output.values[i].sum += weight * blob.cpu_data()[i];
      output.values[i].weight += weight;
    }
  }
}

template <typename Dtype>
std::vector<std::string> ScoreMeans<Dtype>::Lines() const {
  std::vector<std::string> lines;
  for (const Output& output : outputs_) {
    if (!output.shown) continue;
    const Dtype loss_weight = net_.blob_loss_weights()[output.blob];
    for (const Mean& value : output.values) {
      std::ostringstream line;
      line << net_.blob_names()[output.blob] << " = ";
      if (value.weight == 0) {
        line << "nan (no examples)";
      } else {
        const double mean = value.sum / value.weight;
        line << mean;
        if (loss_weight) line << " (* " << loss_weight << " = " << loss_weight * mean << " loss)";
      }
      lines.push_back(line.str());
    }
  }
  return lines;
}

template <typename Dtype>
double ScoreMeans<Dtype>::Loss() const {
  double loss = 0;
  for (const Output& output : outputs_) {
    const Dtype loss_weight = net_.blob_loss_weights()[output.blob];
    for (const Mean& value : output.values) {
      if (loss_weight && value.weight) loss += loss_weight * value.sum / value.weight;
    }
  }
  return loss;
}

template class ScoreMeans<float>;
template class ScoreMeans<double>;

void ScoreAndLog(Net<float>* net, int batches, int batches_without_database) {
  const Epoch epoch = batches ? Epoch() : EpochOf(*net);
  if (epoch.examples) {
    LOG(INFO) << "Scoring all " << epoch.examples << " examples once.";
    batches = epoch.examples / epoch.batch_size;
  } else {
    if (!batches) batches = batches_without_database;
    LOG(INFO) << "Running for " << batches << " iterations.";
  }
  ScoreMeans<float> means(*net);
  const auto add = [&](int batch, double share) {
    means.Add(share);
    for (int blob : net->output_blob_indices()) {
      for (int i = 0; i < net->blobs()[blob]->count(); ++i) {
        LOG(INFO) << "Batch " << batch << ", " << net->blob_names()[blob] << " = "
                  << net->blobs()[blob]->cpu_data()[i];
      }
    }
  };
  for (int batch = 0; batch < batches; ++batch) {
    net->Forward();
    add(batch, 1);
  }
  if (const int left = epoch.examples ? epoch.examples % epoch.batch_size : 0) {
    ForwardPartOfBatch(net, left, epoch.batch_size);
    add(batches, 1.0 * left / epoch.batch_size);
  }
  LOG(INFO) << "Loss: " << means.Loss();
  for (const std::string& line : means.Lines()) LOG(INFO) << line;
}

}  // namespace caffe
