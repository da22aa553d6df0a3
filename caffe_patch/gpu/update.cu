#include "caffe/util/on_gpu.cuh"
#include "engines/update.hpp"

namespace caffe::engines {

void ApplyOnGpu(const BlobUpdate& update) { Apply<OnGpu>(update); }

}  // namespace caffe::engines
