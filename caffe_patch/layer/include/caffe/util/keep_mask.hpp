#ifndef CAFFE_UTIL_KEEP_MASK_HPP_
#define CAFFE_UTIL_KEEP_MASK_HPP_

#include <vector>

#include "caffe/blob.hpp"
#include "caffe/util/cpu_loops.hpp"
#include "caffe/util/math_functions.hpp"
#include "caffe/util/shakeout_math.hpp"

namespace caffe {

/// A byte for each element of a blob: 0 with probability tau, else 1. Each draw takes one key
/// from Caffe's generator; the mask is a function of that key and the element's index alone.
class KeepMask {
 public:
  /// Draws the mask, and calls use(i, kept) for each element while its byte is still in cache.
  template <typename Use>
  void Draw(int count, double tau, const Use& use) {
    const int groups = count / 4 + 1;
    if (count != count_) groups_.Reshape(std::vector<int>(1, groups));
    count_ = count;
    const shakeout::Key key = {caffe_rng_rand(), caffe_rng_rand()};
    const uint32_t threshold = shakeout::KeepThreshold(tau);
    uint32_t* words = groups_.mutable_cpu_data();
    const uint8_t* kept = reinterpret_cast<const uint8_t*>(words);
    ParallelParts(groups, 4, [&](int, int64_t begin, int64_t end) {
      const int64_t chunk = 2048;
      for (int64_t first = begin; first < end; first += chunk) {
        const int64_t last = std::min(first + chunk, end);
        VectorFor(first, last, [=](int64_t group) {
          words[group] = shakeout::MaskBytes(static_cast<uint32_t>(group), key, threshold);
        });
        VectorFor(4 * first, std::min<int64_t>(4 * last, count),
                  [=](int64_t i) { use(i, kept[i]); });
      }
    });
  }

  /// The last mask drawn, which must be one of `count` elements.
  const uint8_t* Last(int count) const {
    CHECK_EQ(count, count_) << "Backward needs the mask of a forward pass at the same shape.";
    return reinterpret_cast<const uint8_t*>(groups_.cpu_data());
  }

 private:
  Blob<unsigned int> groups_;
  int count_ = -1;
};

}  // namespace caffe

#endif  // CAFFE_UTIL_KEEP_MASK_HPP_
