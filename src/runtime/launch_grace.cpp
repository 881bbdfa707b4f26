#include "runtime/launch_grace.hpp"

#include "base/lock_by.hpp"
#include "heap/walks.hpp"
#include "runtime/reclaimer.hpp"
#include "runtime/stacks/stacks.hpp"

namespace snug {

bool let_launches_follow(LockedHeap& locked, Deadline deadline) {
  const auto runs_freely = [&] {
    return !locked.mutex().claimed() && locked.services().reclaimer.held_up_launches == 0 &&
           stack_delays.under_way == 0;
  };
  while (comes_true_by(deadline, runs_freely)) {
    const std::uint64_t delays = stack_delays.long_ones;
    nap(time_to_launch);
    if (!locked.mutex().claimed() && comes_true_by(deadline, runs_freely) &&
        stack_delays.long_ones == delays)
      return true;
    if (Deadline::clock::now() >= deadline) break;
  }
  return false;
}

std::optional<SpanSet> let_program_run(HeapLock& heap, Deadline deadline) {
  if (!heap.owner.backend().has_driver()) return SpanSet();
  std::vector<Span> freed;
  bool whole = true;
  const Observers::Key key{0, snug::to_address(&freed)};
  heap->observers.add(key, [&](const HeapEvent& event) {
    if (event.change != Change::freed) return;
    try {
      for_each_home(*event.block, [&](Span home) { freed.push_back(home); });
    } catch (const std::bad_alloc&) {
      whole = false;
    }
  });
  heap.unlock();
  const bool launched = let_launches_follow(heap.owner, deadline);
  heap.lock();
  heap->observers.remove(key);
  if (!launched || !whole) return {};
  return SpanSet(std::move(freed));
}

}  // namespace snug
