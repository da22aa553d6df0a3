#include "gpu/batch_uploader.hpp"

namespace caffe::gpu {

BatchUploader::~BatchUploader() {
  if (last_read_) cudaEventDestroy(last_read_);
  if (stream_) cudaStreamDestroy(stream_);
}

void BatchUploader::Upload(SyncedMemory* data, SyncedMemory* labels) {
  if (!stream_) CUDA_CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  if (!last_read_) CUDA_CHECK(cudaEventCreateWithFlags(&last_read_, cudaEventDisableTiming));
  // A backward pass that is still queued on the net's stream may read the memory's last batch.
  CUDA_CHECK(cudaEventRecord(last_read_, cudaStreamLegacy));
  CUDA_CHECK(cudaStreamWaitEvent(stream_, last_read_, 0));
  data->async_gpu_push(stream_);
  if (labels) labels->async_gpu_push(stream_);
  CUDA_CHECK(cudaStreamSynchronize(stream_));
}

}  // namespace caffe::gpu
