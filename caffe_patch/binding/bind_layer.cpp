// caffe.Layer, and the "Python" layer type that runs its subclasses.
#include "binding/binding.hpp"

namespace caffe::binding {
namespace {

using Blobs = std::vector<Blob<float>*>;

/// Shared ownership, so that a layer may keep its bottoms and tops after the net has gone.
py::list ToList(const Blobs& blobs) {
  py::list list;
  for (Blob<float>* blob : blobs) list.append(blob->shared_from_this());
  return list;
}

class PythonLayer : public Layer<float> {
 public:
  using Layer<float>::Layer;
  const char* type() const override { return "Python"; }

  void LayerSetUp(const Blobs& bottom, const Blobs& top) override {
    const py::gil_scoped_acquire gil;
    self.attr("param_str") = layer_param_.python_param().param_str();
    self.attr("phase") = static_cast<int>(phase_);
    self.attr("setup")(ToList(bottom), ToList(top));
  }

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    const PythonTurn turn;
    self.attr("reshape")(ToList(bottom), ToList(top));
  }

  void SaveState(LayerState* state) const override {
    const py::gil_scoped_acquire gil;
    if (!py::hasattr(self, "save_state")) return;
    state->set_python(py::bytes(self.attr("save_state")()).cast<std::string>());
  }

  void RestoreState(const LayerState& state) override {
    const py::gil_scoped_acquire gil;
    if (state.has_python()) self.attr("restore_state")(py::bytes(state.python()));
  }

  py::handle self;  // The Python object, which owns this one.

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    const PythonTurn turn;
    self.attr("forward")(ToList(bottom), ToList(top));
  }

  void Backward_cpu(const Blobs& top, const std::vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    const PythonTurn turn;
    self.attr("backward")(ToList(top), propagate_down, ToList(bottom));
  }
};

shared_ptr<Layer<float>> CreatePythonLayer(const LayerParameter& param) {
  const py::gil_scoped_acquire gil;
  const PythonParameter& names = param.python_param();
  py::object object =
      py::module_::import(names.module().c_str()).attr(names.layer().c_str())(param);
  REQUIRE(py::isinstance<Layer<float>>(object))
      << names.module() << "." << names.layer() << " must be a subclass of caffe.Layer";
  auto* layer = &dynamic_cast<PythonLayer&>(object.cast<Layer<float>&>());
  layer->self = object.release();
  return shared_ptr<Layer<float>>(layer, [](PythonLayer* owned) {
    const py::gil_scoped_acquire gil;
    py::handle(owned->self).dec_ref();
  });
}

}  // namespace

void BindLayer(py::module_& module) {
  using L = Layer<float>;
  py::class_<LayerParameter>(module, "LayerParameter");
  py::class_<L, shared_ptr<L>>(module, "Layer", py::dynamic_attr())
      .def(py::init([](const LayerParameter& param) -> L* { return new PythonLayer(param); }))
      .def_property_readonly("blobs", &L::blobs)
      .def_property_readonly("type", &L::type)
      // What a subclass that leaves one out does.
      .def("setup", [](L&, py::object, py::object) {})
      .def("reshape", [](L&, py::object, py::object) {});
  LayerRegistry<float>::AddCreator("Python", &CreatePythonLayer);
}

}  // namespace caffe::binding
