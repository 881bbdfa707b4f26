#include "hooks/calls/call.hpp"

#include "hooks/libraries.hpp"

namespace snug::hooks {

bool Call::makes_way(int device, std::size_t& steps) const {
  bool released = false;
  for (; !released && steps <= spilling::room_for_others.size(); ++steps) {
    report_on_failure([&] {
      released = steps == 0
                     ? view.make_way(device)
                     : view.spill_for_others(device, spilling::room_for_others.at(steps - 1));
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
