#include "runtime/launch_grace.hpp"

#include "base/lock_by.hpp"
#include "base/program_clock.hpp"
#include "heap/walks.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {

bool let_launches_follow(LockedHeap& locked, Deadline deadline) {
  const auto runs_freely = [&] {
    return !locked.mutex().claimed() && locked.services().reclaimer.held_up_launches == 0;
  };
  std::chrono::microseconds ran(0);
  while (comes_true_by(deadline, runs_freely)) {
    const ProgramClock::Reading start = ProgramClock::now();
    nap(time_to_launch);
    ran += ProgramClock::since(start);
    if (locked.mutex().claimed()) ran = {};
    if (ran >= time_to_launch) return comes_true_by(deadline, runs_freely);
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
