// The part of Runtime that makes the last checks of the `debug` setting.
#include "runtime/runtime.hpp"

namespace snug {

void Runtime::skip_free(void* pointer) {
  if (!settings_.debug || state_ != State::exiting) return;
  const std::scoped_lock lock(late_mutex_);
  late_frees_.insert(to_address(pointer));
}

void Runtime::inspect() const {
  if (!settings_.debug || !may_call_driver()) return;
  for (DeviceAllocator* heap : heaps()) report_on_failure([&] { heap->inspect(); });
}

void Runtime::list_leaks() {
  if (!settings_.debug || state_ >= State::stuck) return;
  deferred_.drain();
  std::set<Address> excused = sleeping_.stores();
  const std::scoped_lock lock(late_mutex_);
  excused.insert(late_frees_.begin(), late_frees_.end());
  for (DeviceAllocator* heap : heaps()) heap->list_leaks(excused);
}

}  // namespace snug
