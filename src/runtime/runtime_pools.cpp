// The part of Runtime that tells every heap of pools and captures.
#include <algorithm>

#include "runtime/runtime.hpp"

namespace snug {

void Runtime::release_pool(PoolId pool) {
  if (!may_call_driver()) return;
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(captures_, pool, &Capture::pool) != captures_.end()) {
    fail(Cause::invalid_argument, "cannot release pool {}: a graph is being captured into it",
         pool);
  }
  // First, so that no heap makes an arena for it once it has been told.
  auto entry = pools_.remove(pool);
  undo_on_failure([&] { on_every_heap([&](DeviceAllocator& heap) { heap.release_pool(pool); }); },
                  [&] { pools_.put_back(std::move(entry)); });
}

void Runtime::begin_capture(PoolId pool, int index) {
  const Capture capture{pool, &device(index).device().streams()};
  const std::scoped_lock lock(mutex_);
  static_cast<void>(pools_.find(pool));
  captures_.reserve(captures_.size() + 1);
  auto next = owned_.begin();
  undo_on_failure(
      [&] {
        for (; next != owned_.end(); ++next) (*next)->begin_capture(capture);
      },
      [&] {
        while (next != owned_.begin()) (*--next)->end_capture(capture);
      });
  captures_.push_back(capture);
}

void Runtime::end_capture(PoolId pool, int index) {
  const Capture capture{pool, &device(index).device().streams()};
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(captures_, capture);
  if (found == captures_.end()) {
    fail(Cause::invalid_argument, "no capture into pool {} has begun on device {}", pool, index);
  }
  captures_.erase(found);
  for (const auto& heap : owned_) heap->end_capture(capture);
  lock.unlock();
  report_on_failure([&] { importer_.sweep(); });
}

bool Runtime::wait_for_all_work() {
  std::vector<std::unique_ptr<Event>> events;
  {
    const std::scoped_lock lock(mutex_);
    const auto capturing = [](const Attachment& each) {
      return each.name.device->in_capture(each.handle);
    };
    if (!captures_.empty() || std::ranges::any_of(attachments_, capturing)) return false;
    for (Streams* device : devices_in_use()) {
      device->record_device(events.emplace_back(std::make_unique<Event>(*device))->handle());
    }
  }
  for (const auto& event : events) event->wait();
  return true;
}

}  // namespace snug
