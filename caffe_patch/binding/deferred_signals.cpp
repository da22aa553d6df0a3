#include "binding/deferred_signals.hpp"

#include <algorithm>
#include <csignal>

namespace caffe::binding {
namespace {

constexpr int kLastStandardSignal = 31;

}  // namespace

DeferredSignals::DeferredSignals() : signal_module_(py::module_::import("_signal")) {
  stand_in_ = py::cpp_function([state = state_](int number, py::object frame) {
    const auto earlier = std::find(state->arrived.begin(), state->arrived.end(), number);
    const bool is_repeated = earlier != state->arrived.end();
    if (!state->is_deferring || (is_repeated && number == SIGINT)) {
      if (is_repeated) state->arrived.erase(earlier);
      state->handlers.at(number)(number, frame);
    } else if (!is_repeated) {
      state->arrived.push_back(number);
    }
  });
  const py::object handler_of = signal_module_.attr("getsignal");
  for (int number = 1; number <= kLastStandardSignal; ++number) {
    const py::object handler = handler_of(number);
    if (!PyCallable_Check(handler.ptr())) continue;
    try {
      signal_module_.attr("signal")(number, stand_in_);
    } catch (py::error_already_set& error) {
      state_->is_deferring = false;
      if (error.matches(PyExc_ValueError)) return;  // Not the main thread, where handlers run.
      throw;
    }
    state_->handlers[number] = handler;
  }
}

DeferredSignals::~DeferredSignals() {
  for (const auto& [number, handler] : state_->handlers) {
    try {
      // A callback may have set a handler of its own.
      if (signal_module_.attr("getsignal")(number).is(stand_in_)) {
        signal_module_.attr("signal")(number, handler);
      }
    } catch (py::error_already_set&) {
      state_->arrived.push_back(SIGINT);  // A handler that is back in place raised.
    }
  }
  state_->is_deferring = false;
  for (int number : std::exchange(state_->arrived, {})) PyErr_SetInterruptEx(number);
}

void DeferredSignals::Deliver() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  while (any_arrived()) {
    const int number = state_->arrived.front();
    state_->arrived.erase(state_->arrived.begin());
    const py::object frame = py::reinterpret_borrow<py::object>(
        PyEval_GetFrame() ? reinterpret_cast<PyObject*>(PyEval_GetFrame()) : Py_None);
    state_->handlers.at(number)(number, frame);
  }
}

}  // namespace caffe::binding
