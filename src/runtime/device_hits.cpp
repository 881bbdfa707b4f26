// The part of DeviceAllocator that nearly all calls take. Each function is compiled in one piece.
#include "runtime/device_allocator.hpp"

namespace snug {
namespace {

// False for a stream that takes more than its id to deal with.
bool is_ordinary(Streams& streams, StreamHandle handle, StreamId& id) {
  if (handle == nullptr) return true;
  if (handle == any_stream()) return false;
  const StreamIdentity identity = streams.identify(handle);
  id = identity.id;
  return !identity.capturing && !identity.per_thread && !identity.recyclable;
}

}  // namespace

[[gnu::flatten]] void* DeviceAllocator::allocate_usual(std::size_t size, StreamHandle stream) {
  StreamId id = default_stream_id;
  if (size != 0 && size <= largest_request_ && services_.pools.current() == no_pool &&
      is_ordinary(streams_, stream, id)) [[likely]] {
    const std::scoped_lock lock(mutex_);
    if (const Address address = heap_.allocate_quickly(size, id)) [[likely]] {
      return to_pointer(address);
    }
  }
  return allocate_any(size, stream, min_alignment, false, {});
}

[[gnu::flatten]] bool DeviceAllocator::try_free(void* pointer, StreamHandle stream) {
  StreamId id = default_stream_id;
  if (is_ordinary(streams_, stream, id) && free_quickly(pointer, id, stream)) [[likely]] {
    return true;
  }
  return try_free_any(pointer, stream);
}

[[gnu::flatten]] bool DeviceAllocator::try_free_warily(void* pointer) {
  return free_quickly(pointer, std::nullopt, nullptr) || try_free_any_warily(pointer);
}

bool DeviceAllocator::free_quickly(void* pointer, std::optional<StreamId> stream,
                                   StreamHandle handle) {
  Lock lock(mutex_);
  if (!heap_.free_quickly(to_address(pointer), stream, handle)) [[unlikely]] {
    return false;
  }
  if (keeps_too_much()) [[unlikely]] {
    after_free(lock);
  }
  return true;
}

}  // namespace snug
