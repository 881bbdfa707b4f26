// Frees. No address of the heap's ever reaches the driver, which might take it for the start of one
// of its own allocations.
#include "hooks/calls/calls.hpp"

namespace snug::hooks {
namespace {

Result outcome(const Call& call, bool freed) {
  return freed ? success : call.refuse(invalid_value);
}

// A reset that is under way may yet be refused, so an address stays the heap's until its memory is
// known to be destroyed. After that, only a served buffer there is, until the driver reuses it.
LockedHeap* owner_of(DriverView& view, const Instance& allocator, void* pointer) {
  const auto [heap, fate] = allocator.book.claim_on(to_address(pointer));
  if (fate == AddressBook::Fate::whole) return heap;
  if (fate == AddressBook::Fate::reused || view.usable_allocator() == nullptr) return nullptr;
  return ServedBuffers::find(*heap, pointer) ? heap : nullptr;
}

// `free` runs for an address of the heap's, and tells what the call returns.
template <typename Free, typename... Rest>
Result free_either(const Call& call, const Free& free, void* pointer, Rest... rest) {
  DriverView& view = call.view;
  Instance* allocator = view.allocator();
  LockedHeap* heap = allocator != nullptr ? owner_of(view, *allocator, pointer) : nullptr;
  if (heap == nullptr) {
    // First, since another thread may get the address at once.
    view.outside.release(OutsideMemory::Piece::allocation, to_address(pointer));
    return call.pass_on(pointer, rest...);
  }
  if (allocator->skips_free(pointer)) return success;
  if (!allocator->is_reentered()) [[likely]] {
    return free(*allocator, *heap);
  }
  allocator->now_or_later([&view, heap, pointer] {
    if (view.served.free_after_all_work(*heap, pointer)) return;
    fail(Cause::invalid_pointer, "cannot free {}: the driver was not asked for it", pointer);
  });
  return success;
}

// A green context shares the primary one's events. The heap has none in any other.
Result free_in_other_context(const Call& call, Instance& allocator, LockedHeap& heap, void* pointer,
                             StreamHandle stream) {
  ServedBuffers& served = call.view.served;

  try {
    if (!is_special(stream))
      return outcome(call, served.free(allocator, heap, pointer, {stream, heap.index()}));
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::unsupported) throw;
  }
  if (const Result waited = call.view.vendor->synchronize_stream(stream)) return waited;
  return outcome(call, served.free_after_all_work(heap, pointer));
}

}  // namespace

Result free_plain(const Call& call, void* pointer) {
  DriverView& view = call.view;
  const auto free = [&](Instance& /*allocator*/, LockedHeap& heap) {
    const auto buffer = ServedBuffers::find(heap, pointer);
    if (!buffer) return call.refuse(invalid_value);
    std::optional<Result> waited;
    // CUDA does not wait for a stream-ordered buffer.
    if (buffer->plain || api_of(call.entry) == Api::hip) {
      waited = view.captures.unless_capturing(
          heap.index(), [&] { return view.vendor->synchronize_device(heap.index()); });
    }
    if (waited && *waited != success) return *waited;
    const bool freed = waited && buffer->plain ? view.served.free_idle(heap, pointer)
                                               : view.served.free_after_all_work(heap, pointer);
    return outcome(call, freed);
  };
  return free_either(call, free, pointer);
}

Result free_in_order(const Call& call, void* pointer, StreamHandle given) {
  DriverView& view = call.view;
  if (view.has_fast_path() &&
      view.served.free_fast(pointer, view.streams.find_fast(call.stream(given)))) [[likely]] {
    return success;
  }
  const auto free = [&](Instance& allocator, LockedHeap& heap) {
    StreamHandle stream = call.stream(given);
    const StreamState state = view.vendor->state_of(stream);
    // A graph can free only what a graph has allocated.
    if (!state.runs_work()) return call.refuse(state.capturing ? invalid_value : state.error);
    const KnownStream known = view.streams.find(allocator, stream);
    if (known.device != no_device) {
      return outcome(call, view.served.free(allocator, heap, pointer, known));
    }
    return free_in_other_context(call, allocator, heap, pointer, stream);
  };
  return free_either(call, free, pointer, given);
}

}  // namespace snug::hooks
