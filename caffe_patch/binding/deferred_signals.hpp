#ifndef CAFFE_BINDING_DEFERRED_SIGNALS_HPP_
#define CAFFE_BINDING_DEFERRED_SIGNALS_HPP_

#include <map>
#include <memory>
#include <vector>

#include "binding/binding.hpp"

namespace caffe::binding {

/// Python runs a signal's handler at its next line, which may be in a callback or a Python layer,
/// halfway through an iteration. While this lives, handlers wait for Deliver instead. A second
/// Ctrl-C does not wait, so that code which hangs can still be stopped. Needs the GIL.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  ~DeferredSignals();

  /// May be called without the GIL, on the thread that made it.
  bool any_arrived() const { return !state_->arrived.empty(); }
  /// Runs the handlers of the signals that have arrived, and throws what they raise.
  void Deliver();

 private:
  /// Python may keep the stand-in handler, and so this, for longer.
  struct State {
    std::map<int, py::object> handlers;
    std::vector<int> arrived;
    bool is_deferring = true;
  };

  const std::shared_ptr<State> state_ = std::make_shared<State>();
  py::object signal_module_, stand_in_;
};

}  // namespace caffe::binding

#endif  // CAFFE_BINDING_DEFERRED_SIGNALS_HPP_
