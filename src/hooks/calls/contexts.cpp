// Resets, and the peers that a program enables.
#include "hooks/calls/calls.hpp"
#include "hooks/cuda_vendor.hpp"
#include "hooks/spilling/launches.hpp"

namespace snug::hooks {
namespace {

bool wait_for(DriverView& view, int device) {
  const auto waited = view.captures.unless_capturing(
      device, [&] { return view.vendor->synchronize_device(device); });
  if (waited) view.vendor->take_back(*waited);
  return waited == success;
}

// A reset is how programs recover from a failed kernel, so no error may stand in its way.
template <typename... Arguments>
Result reset(const Call& call, int device, Arguments... arguments) {
  DriverView& view = call.view;
  if (Callout::within_any())
    fail(Cause::unsupported, "cannot reset a device in a pool's own function");
  Instance* allocator = view.usable_allocator();
  const int count =
      allocator != nullptr ? allocator->backend->device_count() : view.vendor->device_count();
  if (device < 0 || device >= std::min(count, max_devices)) return call.pass_on(arguments...);

  const std::scoped_lock lock(view.resetting.at(static_cast<std::size_t>(device)));
  const StillPages still;
  view.streams.remove_all_of(device);
  view.served.expect_reset(device);
  bool idle = false;
  if (allocator != nullptr) {
    report_on_failure([&] { idle = wait_for(view, device); });
    report_on_failure([&] { allocator->catch_up(); });
  }
  // Early, their pages can go back to the driver. It may refuse to reset a busy device, but what
  // makes it refuse an idle one would have made the wait fail too.
  const auto free_buffers = [&] { view.served.free_for_reset(device); };
  if (idle) report_on_failure(free_buffers);
  // With several devices they are pending, since a peer may be using them.
  if (LockedHeap* heap = idle ? view.served.heap_of(device) : nullptr)
    report_on_failure([&] { trim_finished(*heap, 0); });
  report_on_failure(
      [&] { announce({Sighting::What::context_ends, view.vendor->backend(), device, 0, !idle}); });
  if (const Result result = call.pass_on(arguments...)) {
    report_on_failure([&] { view.tell(Sighting::What::context_kept, device); });
    return result;
  }
  report_on_failure([&] { view.captures.end_all_on(device); });
  report_on_failure([&] { view.tell(Sighting::What::context_ended, device); });
  if (allocator != nullptr) {
    // A free that was put off meanwhile must not find a later buffer at its address.
    report_on_failure([&] { allocator->catch_up(); });
    if (!idle) report_on_failure(free_buffers);
  }
  view.outside.end_allocations(device);
  view.pools.forget_peers_of(device);
  return success;
}

template <typename Peer>
Result enable_peer(const Call& call, int peer, Peer named, unsigned flags) {
  DriverView& view = call.view;
  const int device = view.vendor->current().device;
  Result result = call.pass_on_with_room(no_device, named, flags);
  if (device == no_device || peer < 0 || peer >= max_devices) return result;
  if (result == peer_already_enabled && view.pools.hand_over_peer(device, peer)) {
    view.vendor->take_back(std::exchange(result, success));
  }
  if (result == success || result == peer_already_enabled) {
    view.tell(Sighting::What::peer_enabled, device, peer);
  }
  return result;
}

}  // namespace

Result reset_context(const Call& call, int device) {
  return reset(call, device, device);
}

Result reset_current_device(const Call& call) {
  return reset(call, call.view.vendor->current().device);
}

Result enable_peer_context(const Call& call, void* peer, unsigned flags) {
  return enable_peer(call, static_cast<CudaVendor&>(*call.view.vendor).describe(peer).device, peer,
                     flags);
}

Result enable_peer_device(const Call& call, int peer, unsigned flags) {
  return enable_peer(call, peer, peer, flags);
}

}  // namespace snug::hooks
