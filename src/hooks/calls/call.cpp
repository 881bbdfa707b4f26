#include "hooks/calls/call.hpp"

#include "hooks/libraries.hpp"

namespace snug::hooks {
namespace {

// A call whose need is unknown is tried again after each of these.
constexpr std::array room_from_neighbours{room_for_a_context, 4 * gib, 16 * gib, max_bytes};

}  // namespace

bool Call::makes_way(int device, std::size_t& steps) const {
  const auto& asked = room_from_neighbours;
  const auto& spilled = spilling::room_for_others;
  bool released = false;
  for (; !released && steps <= asked.size() + spilled.size(); ++steps) {
    report_on_failure([&] {
      if (steps == 0) {
        released = view.make_way(device);
      } else if (steps <= asked.size()) {
        released = view.ask_neighbours(device, asked.at(steps - 1), need);
        if (!released) steps = asked.size();
      } else {
        released = view.spill_for_others(device, spilled.at(steps - 1 - asked.size()));
      }
    });
  }
  if (released) view.vendor->take_back(out_of_memory);
  return released;
}

Result Call::refuse(const std::exception& error) const {
  report(error);
  const auto* failure = dynamic_cast<const Failure*>(&error);
  if (failure == nullptr) {
    return refuse(dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? out_of_memory
                                                                         : unknown_error);
  }
  switch (failure->cause()) {
    case Cause::out_of_memory:
      return refuse(out_of_memory);
    case Cause::unavailable:
    case Cause::unsupported:
      return refuse(not_supported);
    case Cause::driver:
      return refuse(unknown_error);
    default:
      return refuse(invalid_value);
  }
}

// What a pool's own function takes is the heap's. The driver has served the call, so it must not
// fail for want of a figure.
void Call::count_outside(OutsideMemory::Piece piece, Word key, int device, std::size_t size) const {
  if (device == no_device || Callout::within_any()) return;
  report_on_failure([&] { view.outside.add(piece, key, {device, calling_library()}, size); });
}

void Call::count_outside(void* pool, int device) const {
  const auto ask = [pool, &vendor = *view.vendor](OutsideMemory::Figure figure) {
    const bool peak = figure == OutsideMemory::Figure::peak;
    return vendor.pool_attribute(pool,
                                 peak ? PoolAttribute::reserved_peak : PoolAttribute::reserved);
  };
  report_on_failure([&] { view.outside.add_pool(pool, {device, calling_library()}, ask); });
}

}  // namespace snug::hooks
