#include <vector>

#include "caffe/layers/shakeout_passes.hpp"
#include "caffe/util/on_gpu.cuh"

namespace caffe {

template <typename Dtype>
void ShakeoutLayer<Dtype>::Forward_gpu(const Blobs& bottom, const Blobs& top) {
  ForwardOn<OnGpu>(bottom, top);
}

template <typename Dtype>
void ShakeoutLayer<Dtype>::Backward_gpu(const Blobs& top, const vector<bool>& propagate_down,
                                        const Blobs& bottom) {
  BackwardOn<OnGpu>(top, propagate_down, bottom);
}

template <typename Dtype>
void ShakeoutLayer<Dtype>::AddTerms(OnGpu, const Blobs& top) {
  caffe_gpu_add(top[0]->count(), weight_term_.output.gpu_data(), sign_term_.output.gpu_data(),
                top[0]->mutable_gpu_data());
  CUDA_POST_KERNEL_CHECK;
}

INSTANTIATE_LAYER_GPU_FUNCS(ShakeoutLayer);

}  // namespace caffe
