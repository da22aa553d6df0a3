# A second libcaffe.so whose GPU is the CPU. In the first one's place, it also stands in for the
# parts of NVIDIA's libraries that need a card. See docs/gpu.md for what it can and cannot show.
add_library(simulated_kernels OBJECT ${device_sources})
set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX)
set_target_properties(simulated_kernels PROPERTIES CXX_COMPILER_LAUNCHER
  "${Python_EXECUTABLE};${CMAKE_CURRENT_SOURCE_DIR}/rewrite_launches.py")
target_compile_options(simulated_kernels PRIVATE -w -include ${CMAKE_CURRENT_SOURCE_DIR}/kernels.hpp)
target_link_libraries(simulated_kernels PUBLIC caffe_proto)

add_library(simulated_gpu SHARED runtime.cpp cublas.cpp cudnn_convolution.cpp cudnn_pooling.cpp)
set_target_properties(simulated_gpu PROPERTIES OUTPUT_NAME caffe)
target_compile_options(simulated_gpu PRIVATE ${OUR_WARNINGS} -Wno-deprecated-declarations)
target_link_libraries(simulated_gpu PRIVATE caffe_proto caffe_upstream caffe_ours simulated_kernels)
target_link_options(simulated_gpu PRIVATE -Wl,--no-undefined)
