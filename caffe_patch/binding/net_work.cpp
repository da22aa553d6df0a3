#include <utility>

#include "binding/binding.hpp"

namespace caffe::binding {
namespace {

thread_local const NetWork* innermost = nullptr;

void HandToPython(const BlobVec& blobs) {
  for (const auto& blob : blobs) {
    if (!blob->count()) continue;
    for (SyncedMemory* memory : {blob->data().get(), blob->diff().get()}) {
      if (memory->lazy().viewers > 0) memory->mutable_cpu_data();
    }
  }
}

}  // namespace

NetWork::NetWork(Net<float>& net)
    : lock_(net.mutex()), nets_{&net}, outer_(std::exchange(innermost, this)) {}

NetWork::NetWork(Solver<float>& solver) : NetWork(*solver.net()) {
  for (const auto& net : solver.test_nets()) nets_.push_back(net.get());
}

NetWork::~NetWork() noexcept(false) {
  innermost = outer_;
  try {
    HandArraysToPython();
  } catch (const Error&) {
    if (std::uncaught_exceptions() == exceptions_before_) throw;  // Otherwise the first one counts.
  }
}

void NetWork::HandArraysToPython() const {
  if (Caffe::mode() != Caffe::GPU) return;
  for (const Net<float>* net : nets_) {
    HandToPython(net->blobs());
    HandToPython(net->params());
  }
}

PythonTurn::PythonTurn() {
  if (innermost) innermost->HandArraysToPython();
}

}  // namespace caffe::binding
