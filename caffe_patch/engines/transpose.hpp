#ifndef CAFFE_ENGINES_TRANSPOSE_HPP_
#define CAFFE_ENGINES_TRANSPOSE_HPP_

namespace caffe::engines {

/// Transposes each of `count` row-major matrices.
void Transpose(int count, int rows, int columns, const float* from, float* to);

}  // namespace caffe::engines

#endif  // CAFFE_ENGINES_TRANSPOSE_HPP_
