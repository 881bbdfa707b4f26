#include "runtime/heap_lock.hpp"

namespace snug {

Block* HeapLock::live_block(void* pointer, const char* action) const {
  Block* block = owner.heap_.live.table.find(to_address(pointer));
  if (block == nullptr) refuse_pointer(pointer, action);
  return block;
}

void HeapLock::refuse_pointer(void* pointer, const char* action) const {
  const Address address = to_address(pointer);
  if (const Block* block = owner.heap_.live.table.find_around(address)) {
    fail(Cause::invalid_pointer,
         "cannot {} {}: it lies {} bytes inside the live buffer at {}; it is an interior pointer, "
         "or was freed already",
         action, pointer, address - block->address, to_pointer(block->address));
  }
  if (owner.services().book.owner_of(address) == &owner) {
    fail(Cause::invalid_pointer, "cannot {} {}: it was freed already (double free)", action,
         pointer);
  }
  fail(Cause::invalid_pointer, "cannot {} {}: it is no live buffer of this allocator on {}", action,
       pointer, owner.label());
}

Stream HeapLock::user_of(Block* block, Stream stream, const char* action) const {
  if (!stream.capturing) return stream;
  owner.heap_.order.admit(stream, action);
  owner.heap_.pending.hold_for_graphs(block, block->arena->plan.pool);
  return stream;
}

}  // namespace snug
