// The calls whose arguments are only passed on. There are many, and launches are frequent, so these
// do not look at the DriverView unless the heap spills, or the driver has run out of memory.
#pragma once

#include "hooks/calls/call.hpp"
#include "hooks/calls/copies.hpp"
#include "hooks/spilling/launches.hpp"

namespace snug::hooks {

[[gnu::noinline]] inline bool make_way_for(Entry entry, std::size_t& steps) noexcept {
  DriverView* view = DriverView::of(api_of(entry));
  if (view == nullptr) return false;
  int device = no_device;
  if (!names[index_of(entry)].starts_with("cuCtxCreate")) {
    report_on_failure([&] { device = view->vendor->current().device; });
  }
  return Call{*view, entry}.makes_way(device, steps);
}

inline void note_work(Work work) {
  if (snug_hooks_table.counting.load(std::memory_order_relaxed) == 0) return;
  ++snug_hooks_table.work_seen[static_cast<std::size_t>(work)];
}

template <Entry E, auto Call, typename... Words>
Result with_room(Words... words) {
  return while_room_comes([&] { return Call(words...); },
                          [](std::size_t& steps) { return make_way_for(E, steps); });
}

template <Entry E, typename... Words>
Result call_entry(Words... words) {
  return call_driver(E, words...);
}

template <Entry E, auto Queue, typename... Words>
Result queue_work(Words... words) {
  Instance* allocator = spilling_instance();
  if (allocator == nullptr) [[likely]] {
    return Queue(words...);
  }
  if (const spilling::Spilling::QuickPass pass(allocator->spilling); pass.holds())
    return Queue(words...);
  return queue_while_spilling(*allocator, E, {words...}, [](const WorkWords& all) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return Queue(all[Index]...);
    }(std::index_sequence_for<Words...>());
  });
}

template <Entry E, typename... Words>
Result take_memory(Words... words) {
  return with_room<E, call_entry<E, Words...>>(words...);
}

// The driver looks at the addresses that it is given, and a move leaves them unmapped for a moment.
template <Entry E, typename... Words>
Result look_at_pages(Words... words) {
  const StillPages still;
  return call_driver(E, words...);
}

template <Entry E, typename... Words>
Result prepare_work(Words... words) {
  return with_room<E, look_at_pages<E, Words...>>(words...);
}

template <Entry E, typename... Words>
Result create_context(Words... words) {
  note_own_context();
  return take_memory<E>(words...);
}

template <Entry E, typename First, typename Second, typename... Words>
Result retain_context(First context, Second device, Words... words) {
  const auto make_way = [&](std::size_t& steps) {
    DriverView* view = DriverView::of(api_of(E));
    return view != nullptr && Call{*view, E}.makes_way(static_cast<int>(device), steps);
  };
  return while_room_comes([&] { return call_driver(E, context, device, words...); }, make_way);
}

template <Entry E, typename First, typename Second, typename... Words>
Result instantiate_graph(First executable, Second graph, Words... words) {
  const Result result = prepare_work<E>(executable, graph, words...);
  if (result == success) note_graph(*static_cast<const Word*>(to_pointer(executable)), graph);
  return result;
}

template <Entry E, typename First, typename Second, typename... Words>
Result update_graph(First executable, Second graph, Words... words) {
  const Result result = prepare_work<E>(executable, graph, words...);
  if (result == success) note_graph(executable, graph);
  return result;
}

template <Entry E, typename First, typename... Words>
Result destroy_graph(First executable, Words... words) {
  note_graph(executable, 0);
  return call_driver(E, executable, words...);
}

template <Entry E, typename... Words>
Result other_work(Words... words) {
  return queue_work<E, call_entry<E, Words...>>(words...);
}

// A kernel takes memory when it is first loaded, and for its threads' stacks.
template <Entry E, typename... Words>
Result launch(Words... words) {
  note_work(Work::launch);
  return with_room<E, other_work<E, Words...>>(words...);
}

template <Entry E, typename... Words>
Result copy_anywhere(Words... words) {
  if constexpr (constexpr std::optional<Entry> peer_copy = peer_copy_for(E); peer_copy) {
    if (copies_may_need_peers.load(std::memory_order_relaxed)) {
      if (const auto result = copy_between_devices(*peer_copy, words...)) return *result;
    }
  }
  return call_driver(E, words...);
}

// These two are not tried again, since a part of the work may have been queued.
template <Entry E, typename... Words>
Result copy(Words... words) {
  note_work(Work::copy);
  return queue_work<E, copy_anywhere<E, Words...>>(words...);
}

template <Entry E, typename... Words>
Result fill(Words... words) {
  note_work(Work::fill);
  return other_work<E>(words...);
}

}  // namespace snug::hooks
