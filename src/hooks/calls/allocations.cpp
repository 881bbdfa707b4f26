// Allocations. The heap serves those that it can serve with the driver's meaning, and the driver
// has the last word on all others, so that its errors are its own.
#include "hooks/calls/calls.hpp"
#include "hooks/calls/copies.hpp"
#include "hooks/libraries.hpp"

namespace snug::hooks {
namespace {

// The fast path has no time to look for libraries.
std::atomic<bool> network_refused = false;

bool is_servable(void** pointer, std::size_t size) {
  return pointer != nullptr && size > 0 && size <= max_bytes;
}

// `serve` gives null to leave the call to the driver. Empty if that is to be asked.
template <typename Serve>
std::optional<Result> try_heap(const Call& call, void** pointer, const Serve& serve) {
  Instance* allocator = call.view.serving_allocator();
  if (allocator == nullptr) return {};
  int device = no_device;
  try {
    void* served = serve(*allocator, device);
    if (served == nullptr) return {};
    *pointer = served;
    return success;
  } catch (const Failure& failure) {
    call.view.note_refusal(failure);
    const bool limited = failure.cause() == Cause::out_of_memory && device != no_device &&
                         call.view.served.heap_of(device) != nullptr &&
                         call.view.served.heap_of(device)->limits().hard != unlimited;
    return limited ? std::optional(call.refuse(out_of_memory)) : std::nullopt;
  }
}

// A program may send any plain buffer to another process.
void check_shareable(const Call& call, const LockedHeap& heap) {
  if (call.view.vendor->shares_parts()) return;
  if (heap.strategy().name == StrategyName::paged && heap.memory().traits().can_share) return;
  fail(Cause::unsupported,
       "plain allocations on {} go to the driver: they need the paged strategy, with pages that "
       "processes can share",
       heap.label());
}

// Such a library takes the program's buffers for the driver's. It can cope with a stream-ordered
// one on the settings that each Python under `run` gets, of which this variable is one.
bool suits_network(bool plain) {
  if (!any_network_was_loaded()) [[likely]] {
    return true;
  }
  static const bool told = [] {
    const char* value = std::getenv("UCX_CUDA_COPY_REG_WHOLE_ALLOC");
    return value != nullptr && value == std::string_view("off");
  }();
  if (told && !plain) return true;
  if (!told) network_refused = true;
  static std::atomic<bool> said = false;
  if (!said.exchange(true)) {
    std::fprintf(stderr,
                 "snugalloc: this process uses MPI, UCX or libfabric, so its %sallocations go to "
                 "the driver\n",
                 told ? "plain " : "");
  }
  return false;
}

// During a capture, the driver knows whether this thread may allocate.
std::optional<Result> try_plain(const Call& call, const Context& context, void** pointer,
                                std::size_t size) {
  DriverView& view = call.view;
  if (!view.serves_plain || !context.primary || !is_servable(pointer, size) ||
      view.captures.any() || !view.vendor->state_of(nullptr).runs_work() ||
      !suits_network(/*plain=*/true) || called_by_transport()) {
    return {};
  }
  return try_heap(call, pointer, [&](Instance& allocator, int& device) {
    device = context.device;
    check_shareable(call, allocator.heaps.at(device));
    if (api_of(call.entry) == Api::cuda && allocator.backend->device_count() > 1)
      copies_may_need_peers = true;
    return view.served.allocate(allocator, size, device, any_stream());
  });
}

// If the driver gives out an address that a heap has lost, a reset that is still under way has
// happened, and the free of this buffer is the driver's.
void note_reuse(const Call& call, void* pointer) {
  Instance* allocator = call.view.allocator();
  if (allocator != nullptr && allocator->book.has_lost_any())
    allocator->book.note_fate(to_address(pointer), AddressBook::Fate::reused);
}

void note_plain_buffer(const Call& call, void* pointer, int device, std::size_t size) {
  note_reuse(call, pointer);
  call.count_outside(OutsideMemory::Piece::allocation, to_address(pointer), device, size);
}

// `pool` is empty for the device's current one.
template <typename... Arguments>
Result allocate_ordered(const Call& call, void** pointer, std::size_t size,
                        std::optional<void*> pool, StreamHandle stream, Arguments... rest) {
  DriverView& view = call.view;
  const auto is_default = [&](int device) {
    if (device == no_device) return false;
    return pool ? *pool != nullptr && *pool == view.pools.of(device)
                : view.pools.is_current(device);
  };
  if (view.has_fast_path() && is_servable(pointer, size) && !network_refused) [[likely]] {
    const KnownStream known = view.streams.find_fast(stream);
    if (void* served = is_default(known.device) ? view.served.allocate_fast(size, known) : nullptr)
        [[likely]] {
      *pointer = served;
      return success;
    }
  }
  const bool runs = view.vendor->state_of(stream).runs_work();
  if (runs && is_servable(pointer, size) && suits_network(/*plain=*/false)) [[likely]] {
    const auto served = try_heap(call, pointer, [&](Instance& allocator, int& device) {
      const KnownStream known = view.streams.find(allocator, stream);
      device = known.device;
      return is_default(device) ? view.served.allocate(allocator, size, device, known.handle)
                                : nullptr;
    });
    if (served) return *served;
  }
  // The pool may be another device's.
  const Result result = call.for_size(size).pass_on_with_room(no_device, pointer, size, rest...);
  if (result != success || size == 0) return result;
  note_reuse(call, *pointer);
  if (!runs) return result;
  if (const int device = view.vendor->context_of(stream).device; is_default(device)) {
    call.count_outside(view.pools.of(device), device);
  }
  return result;
}

}  // namespace

Result allocate_plain(const Call& call, void** pointer, std::size_t size) {
  const Context context = call.view.vendor->current();
  if (const auto served = try_plain(call, context, pointer, size)) return *served;
  const Result result = call.for_size(size).pass_on_with_room(context.device, pointer, size);
  if (result == success && size > 0) note_plain_buffer(call, *pointer, context.device, size);
  return result;
}

Result allocate_pitched(const Call& call, void** pointer, std::size_t* pitch, std::size_t width,
                        std::size_t height, unsigned element_size) {
  constexpr std::size_t row_alignment = 512;
  constexpr std::size_t longest_side = std::size_t{1} << 30;
  const Context context = call.view.vendor->current();
  if (pitch != nullptr && width <= longest_side && height <= longest_side &&
      (element_size == 4 || element_size == 8 || element_size == 16)) {
    const std::size_t row = align_up(width, row_alignment);
    const auto served = try_plain(call, context, pointer, row * height);
    if (served == success) *pitch = row;
    if (served) return *served;
  }
  const std::size_t least = std::min(width, longest_side) * std::min(height, longest_side);
  const Result result = call.for_size(least).pass_on_with_room(context.device, pointer, pitch,
                                                               width, height, element_size);
  if (result == success && pitch != nullptr && width > 0 && height > 0) {
    note_plain_buffer(call, *pointer, context.device, *pitch * height);
  }
  return result;
}

Result allocate_in_order(const Call& call, void** pointer, std::size_t size, StreamHandle given) {
  return allocate_ordered(call, pointer, size, std::nullopt, call.stream(given), given);
}

Result allocate_from_pool(const Call& call, void** pointer, std::size_t size, void* pool,
                          StreamHandle given) {
  return allocate_ordered(call, pointer, size, pool, call.stream(given), pool, given);
}

}  // namespace snug::hooks
