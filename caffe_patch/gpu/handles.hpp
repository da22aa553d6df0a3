// The libraries' handles, one for each thread and device. Each is made at its first use, so CPU
// mode never touches the driver. cuBLAS's and cuRAND's are reached through class Caffe.
#ifndef CAFFE_GPU_HANDLES_HPP_
#define CAFFE_GPU_HANDLES_HPP_

#include <cudnn.h>

#include "caffe/common.hpp"

#define CUDNN_CHECK(call)                                                              \
  do {                                                                                 \
    const cudnnStatus_t status = call;                                                 \
    CHECK(status == CUDNN_STATUS_SUCCESS) << "cuDNN: " << cudnnGetErrorString(status); \
  } while (false)

namespace caffe::gpu {

cudnnHandle_t Cudnn();

/// Device memory that all of this thread's layers share, valid until the next call. It only grows.
void* Workspace(size_t bytes);

}  // namespace caffe::gpu

#endif  // CAFFE_GPU_HANDLES_HPP_
