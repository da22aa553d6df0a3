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
    : lock_(net.mutex()), net_(net), outer_(std::exchange(innermost, this)) {}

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
  HandToPython(net_.blobs());
  HandToPython(net_.params());
}

PythonTurn::PythonTurn() {
  if (innermost) innermost->HandArraysToPython();
}

}  // namespace caffe::binding
