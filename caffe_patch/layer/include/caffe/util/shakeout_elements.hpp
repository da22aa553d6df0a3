// What each of the layer's loops does to one element. They are structs, not lambdas, so that a
// stock Caffe build compiles them for the GPU without any new flag.
#ifndef CAFFE_UTIL_SHAKEOUT_ELEMENTS_HPP_
#define CAFFE_UTIL_SHAKEOUT_ELEMENTS_HPP_

#include "caffe/util/shakeout_math.hpp"

namespace caffe {
namespace shakeout {

/// The input of the weight term alone, which is Dropout's output.
template <typename Dtype>
struct Drop {
  Factors<Dtype> factors;
  const Dtype* x;
  Dtype* for_weights;

  SHAKEOUT_INLINE void operator()(int64_t i, uint8_t kept) const {
    for_weights[i] = factors.OnWeights(kept) * x[i];
  }
};

template <typename Dtype>
struct DropGradient {
  Factors<Dtype> factors;
  const uint8_t* kept;
  const Dtype* from_weights;
  Dtype* dx;

  SHAKEOUT_INLINE void operator()(int64_t i) const {
    dx[i] = factors.OnWeights(kept[i]) * from_weights[i];
  }
};

/// The inputs of both terms.
template <typename Dtype>
struct Shake {
  Factors<Dtype> factors;
  const Dtype* x;
  Dtype *for_weights, *for_signs;

  SHAKEOUT_INLINE void operator()(int64_t i, uint8_t kept) const {
    const Dtype value = x[i];
    for_weights[i] = factors.OnWeights(kept) * value;
    for_signs[i] = factors.OnSigns(kept) * value;
  }
};

template <typename Dtype>
struct ShakeGradient {
  Factors<Dtype> factors;
  const uint8_t* kept;
  const Dtype *from_weights, *from_signs;
  Dtype* dx;

  SHAKEOUT_INLINE void operator()(int64_t i) const {
    dx[i] = factors.OnWeights(kept[i]) * from_weights[i] + factors.OnSigns(kept[i]) * from_signs[i];
  }
};

template <typename Dtype>
struct TakeSign {
  const Dtype* w;
  Dtype* s;

  SHAKEOUT_INLINE void operator()(int64_t i) const { s[i] = Sign(w[i]); }
};

/// Moves the gradient of the signs into that of the weights.
template <typename Dtype>
struct SignGradient {
  Dtype k;
  const Dtype* w;
  Dtype *dw, *ds;

  SHAKEOUT_INLINE void operator()(int64_t i) const {
    dw[i] += SmoothSignSlope(w[i], k) * ds[i];
    ds[i] = 0;  // The plain layer accumulates into it.
  }
};

}  // namespace shakeout
}  // namespace caffe

#endif  // CAFFE_UTIL_SHAKEOUT_ELEMENTS_HPP_
