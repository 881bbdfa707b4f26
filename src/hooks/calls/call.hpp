#pragma once

#include "hooks/driver_view.hpp"

namespace snug::hooks {

template <typename... Arguments>
Result call_driver(Entry entry, Arguments... arguments) {
  void* real = snug_hooks_table.real[index_of(entry)].load(std::memory_order_relaxed);
  return reinterpret_cast<Result (*)(Arguments...)>(real)(arguments...);
}

// Repeats a call that has run out of memory for as long as `make_way` finds more. That gets a
// count, from zero, of what has been tried.
template <typename Attempt, typename MakeWay>
Result while_room_comes(const Attempt& attempt, const MakeWay& make_way) {
  for (std::size_t steps = 0;;) {
    const Result result = attempt();
    if (result != out_of_memory || !make_way(steps)) return result;
  }
}

// One call that the program has made of a hooked entry point.
struct Call {
  template <typename... Arguments>
  [[nodiscard]] Result pass_on(Arguments... arguments) const {
    return call_driver(entry, arguments...);
  }

  // The same, and again if the driver lacked memory that a cache or a spill could give back.
  template <typename... Arguments>
  [[nodiscard]] Result pass_on_with_room(int device, Arguments... arguments) const {
    return while_room_comes([&] { return pass_on(arguments...); },
                            [&](std::size_t& steps) { return makes_way(device, steps); });
  }
  [[nodiscard]] Call for_size(std::size_t bytes) const { return {view, entry, per_thread, bytes}; }
  // After the driver has run out of memory on this device, or on any. True if it should try again.
  [[nodiscard]] bool makes_way(int device, std::size_t& steps) const;

  // The handle that names the same stream in any call.
  [[nodiscard]] StreamHandle stream(StreamHandle given) const {
    return given == nullptr && per_thread ? to_pointer(cuda::stream_per_thread) : given;
  }

  [[nodiscard]] Result refuse(Result error) const { return view.vendor->raise(error); }
  // Says on stderr what went wrong, which the driver's codes cannot.
  [[nodiscard]] Result refuse(const std::exception& error) const;

  // For the summary and the out-of-memory message.
  void count_outside(OutsideMemory::Piece piece, Word key, int device, std::size_t size) const;
  void count_outside(void* pool, int device) const;

  DriverView& view;
  Entry entry;
  bool per_thread = false;
  std::size_t need = 0;  // Of the device memory that it asks for, if that is known.
};

}  // namespace snug::hooks
