# Gathers Caffe's libraries in the target caffe_dependencies, and names every missing package.
add_library(caffe_dependencies INTERFACE)
set(missing_packages "")

# require(<Debian package> <header> [LIBRARIES <name>...] [FOLDERS <subfolder to look in>...])
function(require package header)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "LIBRARIES;FOLDERS")
  find_path(${package}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARG_FOLDERS})
  set(libraries "")
  foreach(name IN LISTS ARG_LIBRARIES)
    find_library(${name}_LIBRARY ${name} PATH_SUFFIXES ${ARG_FOLDERS})
    list(APPEND libraries ${${name}_LIBRARY})
  endforeach()
  if("${${package}_INCLUDE_DIR};${libraries}" MATCHES "-NOTFOUND")
    set(missing_packages ${missing_packages} ${package} PARENT_SCOPE)
    return()
  endif()
  target_include_directories(caffe_dependencies SYSTEM INTERFACE ${${package}_INCLUDE_DIR})
  target_link_libraries(caffe_dependencies INTERFACE ${libraries})
endfunction()

require(libprotobuf-dev google/protobuf/message.h LIBRARIES protobuf)
require(libgoogle-glog-dev glog/logging.h LIBRARIES glog)
require(libgflags-dev gflags/gflags.h LIBRARIES gflags)
require(libboost-thread-dev boost/thread.hpp LIBRARIES boost_thread)
require(libboost-filesystem-dev boost/filesystem.hpp LIBRARIES boost_filesystem)
require(liblmdb-dev lmdb.h LIBRARIES lmdb)
require(zlib1g-dev zlib.h LIBRARIES z)
require(libdnnl-dev dnnl.hpp LIBRARIES dnnl)
# The OpenMP flavour shares its threads with oneDNN and our loops.
require(libopenblas-openmp-dev cblas.h LIBRARIES openblas FOLDERS openblas-openmp openblas)
if(USE_LEVELDB)
  require(libleveldb-dev leveldb/db.h LIBRARIES leveldb)
endif()
if(USE_HDF5)
  require(libhdf5-dev hdf5_hl.h LIBRARIES hdf5_hl hdf5 FOLDERS hdf5/serial)
endif()
if(USE_OPENCV)
  foreach(module core imgproc imgcodecs)
    require(libopencv-${module}-dev opencv2/${module}.hpp
      LIBRARIES opencv_${module} FOLDERS opencv4)
  endforeach()
endif()

find_program(PROTOC protoc)
if(NOT PROTOC)
  list(APPEND missing_packages protobuf-compiler)
endif()
find_program(PATCH_PROGRAM patch)
if(NOT PATCH_PROGRAM)
  list(APPEND missing_packages patch)
endif()
find_package(Python 3 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  list(APPEND missing_packages python3-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "Packages are missing. On Debian or Ubuntu, install them with\n"
    "  sudo apt-get install ${names}\n")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/versions.cmake)

find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
target_link_libraries(caffe_dependencies INTERFACE OpenMP::OpenMP_CXX Threads::Threads)
target_compile_definitions(caffe_dependencies INTERFACE
  $<$<NOT:$<BOOL:${USE_CUDA}>>:CPU_ONLY> USE_LMDB ALLOW_LMDB_NOLOCK CAFFE_VERSION=1.0.0
  GLOG_USE_GLOG_EXPORT BOOST_BIND_GLOBAL_PLACEHOLDERS
  $<$<BOOL:${USE_LEVELDB}>:USE_LEVELDB>
  $<$<BOOL:${USE_HDF5}>:USE_HDF5>
  $<$<BOOL:${USE_OPENCV}>:USE_OPENCV>)
