find_package(GTest)
if(NOT GTest_FOUND)
  message(FATAL_ERROR "The tests need GoogleTest: sudo apt-get install libgtest-dev")
endif()

# Upstream's tests look for their data relative to the pristine tree: run them from there.
file(GLOB upstream_tests ${CAFFE_ROOT}/src/caffe/test/test_*.cpp)
add_executable(upstream_tests ${upstream_tests})
compile_in_batches(upstream_tests)

file(GLOB our_tests CONFIGURE_DEPENDS test_*.cpp)
add_executable(shakeout_tests ${our_tests} ${CAFFE_ROOT}/src/caffe/test/test_caffe_main.cpp)
target_compile_options(shakeout_tests PRIVATE ${OUR_WARNINGS} -Wno-deprecated-declarations)

foreach(suite upstream_tests shakeout_tests)
  target_compile_options(${suite} PRIVATE -O0)
  target_compile_definitions(${suite} PRIVATE CUDA_TEST_DEVICE=-1)
  target_link_libraries(${suite} PRIVATE caffe GTest::gtest)
endforeach()
