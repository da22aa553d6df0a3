#include <pybind11/stl_bind.h>

#include "binding/binding.hpp"

namespace caffe::binding {
namespace {

/// Owned by a numpy array: keeps the memory alive through any Reshape, and up to date.
struct View {
  explicit View(shared_ptr<SyncedMemory> viewed) : memory(std::move(viewed)) {
    ++memory->lazy().viewers;
  }
  // Any thread may drop an array while a pass runs, so this touches nothing but the count.
  ~View() { --memory->lazy().viewers; }

  shared_ptr<SyncedMemory> memory;
};

py::array_t<float> ArrayOver(const Blob<float>& blob, const shared_ptr<SyncedMemory>& memory) {
  REQUIRE(memory->size() >= blob.count() * sizeof(float)) << "the blob has no memory yet";
  const py::capsule owner(new View(memory), [](void* view) { delete static_cast<View*>(view); });
  return py::array_t<float>(blob.shape(), static_cast<float*>(memory->mutable_cpu_data()), owner);
}

std::vector<int> ShapeFrom(const py::args& sizes) {
  std::vector<int> shape;
  for (py::handle size : sizes) {
    const Py_ssize_t value = PyNumber_AsSsize_t(size.ptr(), PyExc_OverflowError);
    if (PyErr_Occurred()) throw py::error_already_set();
    REQUIRE(value >= 0 && value <= INT_MAX) << "a blob's size must be from 0 to 2^31 - 1";
    shape.push_back(value);
  }
  return shape;
}

}  // namespace

void BindBlob(py::module_& module) {
  using B = Blob<float>;
  py::class_<B, shared_ptr<B>>(module, "Blob")
      .def_property_readonly("shape", [](B& blob) { return py::tuple(py::cast(blob.shape())); })
      .def_property_readonly("num", &B::num)
      .def_property_readonly("channels", &B::channels)
      .def_property_readonly("height", &B::height)
      .def_property_readonly("width", &B::width)
      .def_property_readonly("count", [](B& blob) { return blob.count(); })
      .def("reshape", [](B& blob, py::args sizes) { blob.Reshape(ShapeFrom(sizes)); })
      .def_property_readonly("data", [](B& blob) { return ArrayOver(blob, blob.data()); })
      .def_property_readonly("diff", [](B& blob) { return ArrayOver(blob, blob.diff()); });

  py::bind_vector<BlobVec>(module, "BlobVec").def("add_blob", [](BlobVec& blobs, py::args sizes) {
    blobs.emplace_back(new B(ShapeFrom(sizes)));
  });
}

}  // namespace caffe::binding
