// The driver's pools, and its figures. Those of a default pool are its own plus the account's.
#include "features/copies/pointers.hpp"
#include "hooks/calls/calls.hpp"

namespace snug::hooks {
namespace {

// Calls `step` with the heap and the account, after what the driver would have released by now.
template <typename Step>
void with_figures(DriverView& view, int device, const Step& step) {
  if (device == no_device || view.usable_allocator() == nullptr ||
      view.served.heap_of(device) == nullptr)
    return;
  void* pool = view.pools.of(device);
  const std::size_t threshold =
      pool != nullptr ? view.vendor->pool_attribute(pool, PoolAttribute::release_threshold) : 0;
  view.served.with_account(device, [&](const HeapLock& heap, Account& account) {
    account.trim(std::min(threshold, account.used + heap->arenas.kept()));
    step(heap, account);
  });
}

std::size_t Account::* figure_of(PoolAttribute attribute) {
  switch (attribute) {
    case PoolAttribute::reserved:
      return &Account::reserved;
    case PoolAttribute::reserved_peak:
      return &Account::reserved_peak;
    case PoolAttribute::used:
      return &Account::used;
    case PoolAttribute::used_peak:
      return &Account::used_peak;
    default:
      return nullptr;
  }
}

// So that `device` may use the memory of `peer`.
void open_to(DriverView& view, int device, int peer) {
  view.tell(Sighting::What::peer_enabled, device, peer);
  Instance* allocator = view.serving_allocator();
  if (allocator == nullptr) return;
  LockedHeap& heap = allocator->heaps.at(peer);
  if (heap.strategy().name == StrategyName::paged) return;
  const bool before = HeapLock(heap).memory().enabled_peers.contains(device);
  if (enable_peer_access(*allocator, device, peer) && !before)
    view.pools.note_peer_enabled(device, peer);
}

}  // namespace

Result get_memory_info(const Call& call, std::size_t* free, std::size_t* total) {
  const Result result = call.pass_on(free, total);
  if (result != success || free == nullptr) return result;
  with_figures(call.view, call.view.vendor->current().device,
               [&](const HeapLock& heap, const Account& account) {
                 const std::size_t on_device =
                     minus_or_zero(heap->arenas.kept(), heap->stats.spilled.current());
                 *free += account.given_back(on_device, heap->stats.counts.allocations);
               });
  return result;
}

Result create_pool(const Call& call, void** pool, const Properties* properties) {
  const Result result = call.pass_on(pool, properties);
  if (result == success && properties->location.type == cuda::location_device) {
    call.count_outside(*pool, properties->location.id);
  }
  return result;
}

// If it was a device's current pool, the default one takes its place.
Result destroy_pool(const Call& call, void* pool) {
  report_on_failure([&] { call.view.outside.remove_pool(pool); });
  return set_current_pool(call, to_address(pool), 0, 0);
}

Result set_current_pool(const Call& call, Word a, Word b, Word c) {
  const Result result = call.pass_on(a, b, c);
  call.view.pools.note_change();
  return result;
}

Result get_pool_attribute(const Call& call, void* pool, PoolAttribute attribute, void* value) {
  const Result result = call.pass_on(pool, attribute, value);
  const auto figure = figure_of(attribute);
  if (result != success || figure == nullptr) return result;
  with_figures(call.view, call.view.pools.known_device_of(pool),
               [&](const HeapLock& /*heap*/, const Account& account) {
                 *static_cast<std::uint64_t*>(value) += account.*figure;
               });
  return result;
}

Result set_pool_attribute(const Call& call, void* pool, PoolAttribute attribute, void* value) {
  const int device = call.view.pools.known_device_of(pool);
  // What the old threshold has released stays released.
  with_figures(call.view, device, [](const HeapLock& /*heap*/, const Account& /*account*/) {});
  const Result result = call.pass_on(pool, attribute, value);
  if (result != success) return result;
  with_figures(call.view, device, [&](const HeapLock& /*heap*/, Account& account) {
    if (attribute == PoolAttribute::reserved_peak) account.reserved_peak = account.reserved;
    if (attribute == PoolAttribute::used_peak) account.used_peak = account.used;
  });
  return result;
}

// Access is never taken away again: the heap's other users may count on it.
Result set_pool_access(const Call& call, void* pool, const Access* list, std::size_t count) {
  const Result result = call.pass_on_with_room(no_device, pool, list, count);
  const int owner = result == success ? call.view.pools.device_of(pool) : no_device;
  if (owner == no_device) return result;
  for (const auto& [location, flags] : std::span(list, count)) {
    if (location.type == cuda::location_device && location.id != owner &&
        location.id < max_devices && flags != 0) {
      open_to(call.view, location.id, owner);
    }
  }
  return result;
}

Result trim_default_pool(const Call& call, void* pool, std::size_t keep) {
  const Result result = call.pass_on(pool, keep);
  const int device = result == success ? call.view.pools.known_device_of(pool) : no_device;
  std::optional<std::size_t> cached;
  with_figures(call.view, device, [&](const HeapLock& /*heap*/, Account& account) {
    account.trim(keep);
    // The driver keeps at least that much, and the heap releases whole pages.
    cached =
        keep > account.used ? std::min(keep - account.used, max_bytes) + tuning::largest_page : 0;
  });
  if (cached) trim_finished(*call.view.served.heap_of(device), *cached);
  return result;
}

}  // namespace snug::hooks
