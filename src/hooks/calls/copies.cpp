#include "hooks/calls/copies.hpp"

#include "hooks/calls/call.hpp"
#include "hooks/cuda_vendor.hpp"

namespace snug::hooks {
namespace {

// `heap` is the one that has the address, if any.
int device_with(Instance& allocator, const LockedHeap* heap, Address address) {
  if (heap != nullptr) return heap->kind() == Kind::device ? heap->index() : no_device;
  const std::optional<Origin> origin = allocator.backend->origin_of(address);
  return origin && origin->kind == Kind::device ? origin->device : no_device;
}

}  // namespace

std::optional<Result> copy_between_devices(Entry peer_copy, Word to, Word from, Word size,
                                           Word stream, Word /*e*/, Word /*f*/) noexcept {
  DriverView* view = DriverView::of(Api::cuda);
  Instance* allocator = view != nullptr ? view->usable_allocator() : nullptr;
  if (allocator == nullptr) return {};
  try {
    const LockedHeap* to_heap = allocator->book.owner_of(to);
    const LockedHeap* from_heap = allocator->book.owner_of(from);
    if (to_heap == from_heap) return {};
    const int target = device_with(*allocator, to_heap, to);
    const int source = device_with(*allocator, from_heap, from);
    if (target == source || target == no_device || source == no_device) return {};
    // A graph cannot hold a peer copy.
    const Call call{*view, peer_copy, peer_copy == Entry::cuMemcpyPeerAsync_ptsz};
    const bool has_stream = call.per_thread || peer_copy == Entry::cuMemcpyPeerAsync;
    if (has_stream && view->captures.any() &&
        view->vendor->state_of(call.stream(to_pointer(stream))).capturing)
      return {};
    auto& vendor = static_cast<CudaVendor&>(*view->vendor);
    cuda::Context target_context = vendor.primary_of(target);
    cuda::Context source_context = vendor.primary_of(source);
    if (target_context == nullptr || source_context == nullptr) return {};
    return call_driver(peer_copy, to, target_context, from, source_context, size, stream);
  } catch (const std::exception& error) {
    return Call{*view, peer_copy}.refuse(error);
  }
}

}  // namespace snug::hooks
