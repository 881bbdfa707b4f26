// Makes a buffer's free wait for whatever a further stream has queued by then.
#pragma once

#include "runtime/runtime.hpp"

namespace snug {

inline void record_stream(LockedHeap& locked, void* pointer, StreamHandle stream) {
  if (pointer == nullptr) return;
  const Stream user = identify(locked.device().streams(), stream);
  const HeapLock heap(locked);
  Block* block = heap.live_block(pointer, "record a stream for");
  heap->record_stream(block, heap.user_of(block, user, "record a buffer"));
}

// For all streams of a device, one of which may be `capturing`.
inline void record_device(LockedHeap& locked, void* pointer, Streams& device, bool capturing) {
  const HeapLock heap(locked);
  Block* block = heap.live_block(pointer, "record a stream for");
  if (capturing) {
    if (heap->order.captures.open().empty()) refuse_capturing("record a buffer");
    heap->pending.hold_for_graphs(block, block->arena->plan.pool);
  }
  heap->record_name(block, StreamName::all_of(device));
}

// A null stream is the default stream of device `index`.
inline void record_stream(Runtime& runtime, void* pointer, int index, StreamHandle stream) {
  LockedHeap& heap = runtime.heaps.of(pointer);
  if (index != heap.index()) {
    // The heap would take these handles for its own device's.
    Streams& theirs = runtime.heaps.at(index).device().streams();
    const StreamIdentity user =
        stream == nullptr || stream == any_stream() ? StreamIdentity{} : theirs.identify(stream);
    if (user.per_thread || (user.id == default_stream_id && !user.capturing)) {
      record_device(heap, pointer, theirs, user.capturing);
      return;
    }
  }
  record_stream(heap, pointer, stream);
}

}  // namespace snug
