// Checks on values that come from users' data and are then used as indices or probabilities.
#ifndef CAFFE_RUNTIME_LABELS_HPP_
#define CAFFE_RUNTIME_LABELS_HPP_

#include <cmath>

#include "caffe/blob.hpp"

namespace caffe {

/// Every value must be a whole number in [0, limit), or *ignored where that is given.
template <typename Dtype>
void CheckIndices(const Blob<Dtype>& blob, int limit, const char* kind = "label",
                  const int* ignored = nullptr) {
  const Dtype* values = blob.cpu_data();
  for (int i = 0; i < blob.count(); ++i) {
    const double value = values[i];
    REQUIRE((value >= 0 && value < limit && value == std::floor(value)) ||
            (ignored && value == *ignored))
        << kind << " " << value << " (item " << i
        << " of the batch) must be a whole number from 0 to " << limit - 1;
  }
}

template <typename Dtype>
void CheckProbabilities(const Blob<Dtype>& blob, const int* ignored) {
  const Dtype* values = blob.cpu_data();
  const double rounding = 1e-4;  // As from 255 * 0.00392157.
  for (int i = 0; i < blob.count(); ++i) {
    const double value = values[i];
    REQUIRE((value >= -rounding && value <= 1 + rounding) || (ignored && value == *ignored))
        << "label " << value << " (item " << i << " of the batch) must be from 0 to 1";
  }
}

}  // namespace caffe

#endif  // CAFFE_RUNTIME_LABELS_HPP_
