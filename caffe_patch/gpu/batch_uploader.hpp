#ifndef CAFFE_GPU_BATCH_UPLOADER_HPP_
#define CAFFE_GPU_BATCH_UPLOADER_HPP_

#include "caffe/syncedmem.hpp"

namespace caffe::gpu {

/// Copies a prefetch thread's batches to the GPU, beside the net's work.
class BatchUploader {
 public:
  BatchUploader() = default;
  BatchUploader(const BatchUploader&) = delete;
  ~BatchUploader();

  /// Returns when both have arrived. `labels` may be null.
  void Upload(SyncedMemory* data, SyncedMemory* labels);

 private:
  cudaStream_t stream_ = nullptr;
  cudaEvent_t last_read_ = nullptr;
};

}  // namespace caffe::gpu

#endif  // CAFFE_GPU_BATCH_UPLOADER_HPP_
