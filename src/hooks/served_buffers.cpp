#include "hooks/served_buffers.hpp"

#include "features/streams/record_stream.hpp"

namespace snug::hooks {
namespace {

Block* served_block(const HeapLock& heap, void* pointer) {
  Block* block = heap->live.table.find(to_address(pointer));
  return block != nullptr && block->hooked ? block : nullptr;
}

// The program may have detached it.
bool is_attached(const HeapLock& heap, StreamId stream) {
  StreamTable& streams = heap->order.streams;
  return streams[streams.find(stream)].attached;
}

// A peer's kernel or copy may be using the buffer, and the driver's free would wait for that too.
void record_other_devices(const HeapLock& heap, Block* block) {
  Backend& backend = heap.owner.backend();
  if (backend.device_count() == 1) return;
  for (Streams* device : devices_in_use(backend)) {
    if (device != &heap->order.streams.device())
      heap->record_name(block, StreamName::all_of(*device));
  }
}

}  // namespace

LockedHeap* ServedBuffers::fast_heap_of(int device) {
  return device == no_device || state_of(device).was_reset ? nullptr : heap_of(device);
}

[[gnu::flatten]] void* ServedBuffers::allocate_fast(std::size_t size, const KnownStream& stream) {
  LockedHeap* locked = fast_heap_of(stream.device);
  if (locked == nullptr || !stream.id) return nullptr;
  const HeapLock heap(*locked);
  const Address address = is_attached(heap, *stream.id) ? heap->allocate_fast(size, *stream.id) : 0;
  return address != 0 ? adopt(heap, address) : nullptr;
}

// Not from the thread's pool: a library keeps such buffers for good, and the pool may sleep.
void* ServedBuffers::allocate(Instance& allocator, std::size_t size, int device,
                              StreamHandle stream) {
  LockedHeap& locked = allocator.heaps.at(device);
  state_of(device).heap = &locked;

  Pools& pools = allocator.pools();
  const PoolId pool = pools.current();
  if (pool != no_pool) pools.use(no_pool);
  const auto return_to_pool = [&] {
    if (pool != no_pool) report_on_failure([&] { pools.use(pool); });
  };
  void* pointer = nullptr;
  undo_on_failure([&] { pointer = locked.allocate(size, stream); }, return_to_pool);
  return_to_pool();
  state_of(device).was_reset = false;
  return adopt(HeapLock(locked), to_address(pointer));
}

void* ServedBuffers::adopt(const HeapLock& heap, Address address) {
  Block* block = heap->live.table.find(address);
  block->hooked = true;
  Device& state = state_of(heap.owner.index());
  state.account.add(block->requested, block->needs_idle);
  if (!state.ids.empty()) state.ids.erase(address);
  return to_pointer(address);
}

std::optional<ServedBuffers::Buffer> ServedBuffers::find(LockedHeap& locked, void* pointer) {
  const HeapLock heap(locked);
  const Block* block = served_block(heap, pointer);
  if (block == nullptr) return {};
  return Buffer{.plain = block->needs_idle};
}

std::uint64_t ServedBuffers::id_of(LockedHeap& locked, Address address) {
  const HeapLock heap(locked);
  return state_of(locked.index()).ids.try_emplace(address, next_id_++).first->second;
}

// `free` returns false if it has left the block live.
template <typename Free>
bool ServedBuffers::free_block(const HeapLock& heap, Block* block, const Free& free) {
  const Address address = block->address;
  const std::size_t size = block->requested;
  const bool plain = block->needs_idle;
  if (!free(heap, block)) return false;
  Device& state = state_of(heap.owner.index());
  state.account.remove(size, plain);
  if (!state.ids.empty()) state.ids.erase(address);
  return true;
}

template <typename Free>
bool ServedBuffers::free_with(LockedHeap& locked, void* pointer, const Free& free) {
  HeapLock heap(locked);
  Block* block = served_block(heap, pointer);
  if (block == nullptr || !free_block(heap, block, free)) return false;
  if (heap.cache_limits().exceeded_by(*heap)) enforce_limits(heap);
  return true;
}

[[gnu::flatten]] bool ServedBuffers::free_fast(void* pointer, const KnownStream& stream) {
  LockedHeap* locked = fast_heap_of(stream.device);
  return locked != nullptr && stream.id &&
         free_with(*locked, pointer, [&](const HeapLock& heap, Block* block) {
           return is_attached(heap, *stream.id) &&
                  heap->free_fast(block->address, stream.id, stream.handle);
         });
}

bool ServedBuffers::free(Instance& allocator, LockedHeap& locked, void* pointer,
                         const KnownStream& stream) {
  if (stream.device == locked.index()) {
    const Stream freeing = identify(locked.device().streams(), stream.handle);
    return free_with(locked, pointer, [&](const HeapLock& heap, Block* block) {
      heap->free(block, freeing);
      return true;
    });
  }
  if (!find(locked, pointer)) return false;
  record_stream(allocator, pointer, stream.device, stream.handle);
  return free_with(locked, pointer, [](const HeapLock& heap, Block* block) {
    heap->free_on_own_stream(block);
    return true;
  });
}

bool ServedBuffers::free_idle(LockedHeap& locked, void* pointer) {
  return free_with(locked, pointer, [](const HeapLock& heap, Block* block) {
    record_other_devices(heap, block);
    heap->free_unused(block);
    return true;
  });
}

bool ServedBuffers::free_after_all_work(LockedHeap& locked, void* pointer) {
  return free_with(locked, pointer, [](const HeapLock& heap, Block* block) {
    record_other_devices(heap, block);
    if (heap.owner.backend().in_use(heap.owner.index())) {
      heap->free(block, {.id = any_stream_id});
    } else {
      // Since its reset, the device has had no work, and it cannot make an event.
      heap->free_on_own_stream(block);
      heap->order.end_context(heap->order.streams.device(), /*idle=*/true);
    }
    return true;
  });
}

// The driver's default pool outlasts a reset, and so do pages. This asks nothing of the device,
// whose context may be gone.
void ServedBuffers::free_for_reset(int device) {
  expect_reset(device);
  const auto free = [](const HeapLock& heap, Block* block) {
    record_other_devices(heap, block);
    heap->free_after_own_device(block);
    return true;
  };
  with_account(device, [&](const HeapLock& heap, const Account& /*account*/) {
    const bool paged = heap->arenas.main.strategy->paged() != nullptr;
    std::vector<Address> lost;
    heap->live.table.for_each([&](const Block& block) {
      if (block.hooked && (block.needs_idle || !paged)) lost.push_back(block.address);
    });
    for_each_despite_errors(
        lost, [&](Address address) { free_block(heap, heap->live.table.find(address), free); });
  });
}

}  // namespace snug::hooks
