#include "runtime/registry.hpp"

#include "runtime/reclaimer.hpp"

namespace snug {

Registry::Registry(Backend& backend, const Settings& settings, Lifecycle& lifecycle,
                   Services services, std::function<void(LockedHeap&)> on_start)
    : backend_(backend),
      settings_(settings),
      lifecycle_(lifecycle),
      services_(services),
      on_start_(std::move(on_start)),
      started_(slot_of(backend.device_count(), Kind::device)) {}

void Registry::check_device(int index) const {
  lifecycle_.refuse_if_forked();
  const int count = backend_.device_count();
  if (index < 0 || index >= count) {
    fail(Cause::invalid_device, "there is no device {}: the {} backend has {} device{}", index,
         backend_.name(), count, count == 1 ? "" : "s");
  }
}

// Its context takes device memory.
void Registry::start_device(int index) {
  try {
    backend_.device(index);
  } catch (const Failure& failure) {
    const auto& ask_others = services_.reclaimer.ask_others;
    if (failure.cause() != Cause::out_of_memory || !ask_others ||
        !ask_others(index, room_for_a_context, /*partly=*/true))
      throw;
    backend_.device(index);
  }
}

LockedHeap& Registry::start(int index, Kind kind) {
  check_device(index);
  start_device(index);
  // Only once: it takes the lock that a fork holds while it waits for ours.
  if (!lifecycle_.hears_of_exit) exit_before(backend_.name());
  lifecycle_.hears_of_exit = true;

  const std::scoped_lock lock(mutex_);
  std::atomic<LockedHeap*>& slot = started_[slot_of(index, kind)];
  if (slot != nullptr) return *slot;
  owned_.reserve(owned_.size() + 1);
  auto heap = std::make_unique<LockedHeap>(backend_, index, kind, settings_, services_);
  on_start_(*heap);
  const bool first = std::ranges::find(owned_, kind, &LockedHeap::kind) == owned_.end();
  slot = owned_.emplace_back(std::move(heap)).get();
  only_.at(static_cast<std::size_t>(kind)) = first ? slot.load() : nullptr;
  return *slot;
}

LockedHeap& Registry::of(const void* pointer) const {
  lifecycle_.refuse_if_forked();
  if (LockedHeap* found = services_.book.claim_on(to_address(pointer)).heap) return *found;
  fail(Cause::invalid_pointer,
       "{} is no live buffer of this allocator: it is foreign, or was freed already", pointer);
}

std::vector<LockedHeap*> Registry::started() const {
  std::vector<LockedHeap*> found(started_.begin(), started_.end());
  std::erase(found, nullptr);
  return found;
}

std::vector<LockedHeap*> Registry::rivals_of(const LockedHeap& heap) const {
  const auto place_of = [&](const LockedHeap& each) {
    return is_pinned(each.kind()) || !backend_.has_driver() ? host_index : each.index();
  };
  std::vector<LockedHeap*> rivals = started();
  std::erase_if(rivals, [&](LockedHeap* other) {
    return other == &heap || place_of(*other) != place_of(heap);
  });
  return rivals;
}

void Registry::on_every_heap(const std::function<void(const HeapLock&)>& step) const {
  for_each_despite_errors(owned_, [&](const auto& heap) { step(HeapLock(*heap)); });
}

void Registry::hide_all() {
  for (std::atomic<LockedHeap*>& slot : started_) slot = nullptr;
}

}  // namespace snug
