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
  const auto in_stacks = [] { return std::chrono::nanoseconds(stack_delays.nanoseconds); };
  std::chrono::nanoseconds ran(0);
  while (comes_true_by(deadline, runs_freely)) {
    const std::chrono::nanoseconds earlier = in_stacks();
    const Deadline start = Deadline::clock::now();
    nap(time_to_launch);
    // In this order, every stack that began by `now` has been counted.
    const Deadline now = Deadline::clock::now();
    if (locked.mutex().claimed()) {
      ran = {};
    } else {
      if (!comes_true_by(deadline, runs_freely)) return false;
      ran += std::max(now - start - (in_stacks() - earlier), std::chrono::nanoseconds(0));
      if (ran >= time_to_launch) return true;
    }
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
