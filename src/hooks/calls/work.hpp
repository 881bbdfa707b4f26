// The calls whose arguments are only passed on. There are many, and launches are frequent, so these
// do not look at the DriverView until the driver has run out of memory.
#pragma once

#include "hooks/calls/call.hpp"
#include "hooks/calls/copies.hpp"

namespace snug::hooks {

[[gnu::noinline]] inline bool make_way_for(Entry entry) noexcept {
  DriverView* view = DriverView::of(api_of(entry));
  if (view == nullptr) return false;
  int device = no_device;
  if (!names[index_of(entry)].starts_with("cuCtxCreate")) {
    report_on_failure([&] { device = view->vendor->current().device; });
  }
  return Call{*view, entry}.makes_way(device);
}

inline void note_work(Work work) {
  if (snug_hooks_table.counting.load(std::memory_order_relaxed) == 0) return;
  ++snug_hooks_table.work_seen[static_cast<std::size_t>(work)];
}

template <Entry E, typename... Words>
Result take_memory(Words... words) {
  const Result result = call_driver(E, words...);
  return result == out_of_memory && make_way_for(E) ? call_driver(E, words...) : result;
}

// A kernel takes memory when it is first loaded, and for its threads' stacks.
template <Entry E, typename... Words>
Result launch(Words... words) {
  note_work(Work::launch);
  return take_memory<E>(words...);
}

// These two are not tried again, since a part of the work may have been queued.
template <Entry E, typename... Words>
Result copy(Words... words) {
  note_work(Work::copy);
  if constexpr (constexpr std::optional<Entry> peer_copy = peer_copy_for(E); peer_copy) {
    if (copies_may_need_peers.load(std::memory_order_relaxed)) {
      if (const auto result = copy_between_devices(*peer_copy, words...)) return *result;
    }
  }
  return call_driver(E, words...);
}

template <Entry E, typename... Words>
Result fill(Words... words) {
  note_work(Work::fill);
  return call_driver(E, words...);
}

}  // namespace snug::hooks
