#ifndef CAFFE_ENGINES_MATRIX_PRODUCT_HPP_
#define CAFFE_ENGINES_MATRIX_PRODUCT_HPP_

#include <tuple>

#include "engines/onednn.hpp"

namespace caffe::engines {

/// C = op(A) op(B) + beta C, for a caller that repeats one shape.
class MatrixProduct {
 public:
  struct Shape {
    bool transpose_a, transpose_b;
    int m, n, k;
    float beta;
  };

  void Run(const Shape& shape, const float* a, const float* b, float* c);

 private:
  std::tuple<bool, bool, int, int, int, float, int> prepared_for_;
  Primitive matmul_;
};

}  // namespace caffe::engines

#endif  // CAFFE_ENGINES_MATRIX_PRODUCT_HPP_
