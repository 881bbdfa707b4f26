#pragma once

#include "heap/buffer_stacks.hpp"
#include "heap/lockstep.hpp"
#include "heap/supplier.hpp"
#include "heap/thread_caches.hpp"
#include "heap/use_meter.hpp"
#include "pages/host_pages.hpp"
#include "placement/paged/paged.hpp"

namespace snug {

// One kind of memory on one device, for all streams. It allocates and frees; anything else is done
// with its parts. Not thread-safe.
class Heap : public HeapWide {
 public:
  Heap(Memory& memory, Streams& streams, StrategyName strategy, const Poison* poison);
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  // Waits for all work that may use the heap, then gives everything back, live blocks included. If
  // it throws, the rest stays with the driver: a leak is better than unmapping under a kernel.
  // Nothing else may be called afterwards.
  void close();

  // The fast path of `allocate` and `free`, with no test that it does not need: a buffer for the
  // device, at the least alignment, outside all pools, on an ordinary stream, with nobody watching.
  // Anything else changes nothing, and is left to those two. With no stream, the free is
  // device-synchronised. After a call with a cache, `drain_thread_caches` must precede any other
  // use of the heap.
  Address allocate_fast(std::size_t size, StreamId stream, ThreadCache* cache = nullptr);
  Address allocate_idle_fast(std::size_t size) {
    return collector.is_due() ? 0 : take_fast(size, idle_timeline, any_stream_id, nullptr);
  }
  bool free_fast(Address address, std::optional<StreamId> stream, StreamHandle handle,
                 ThreadCache* cache = nullptr);
  void drain_thread_caches() { thread_caches.drain(*arenas.main.strategy); }
  // The records that every small call on the default stream writes.
  void list_hot(HotLines& lines) const;

  // Zero when memory is short, with the driver's words in `refusal` if it was the driver that
  // refused. Given `pause`, also when a wait would spare much growth: the event is put there.
  Address allocate(const Request& request, std::string& refusal,
                   std::shared_ptr<Event>* pause = nullptr);
  // In a pinned pool. Zero unless those bytes are free for the stream.
  Address allocate_at(const Request& request, Address address);

  // If this throws, the block is still live.
  void free(Block* block, const Stream& stream);
  // The same on the stream that allocated the block, which `stream` may or may not still be.
  void free_on_own_stream(Block* block, const std::optional<Stream>& stream = {});
  // The same for a caller that does not record streams: what is freed on the block's stream from
  // now on leaves that stream, or is unmapped, only after all work that the device had by then.
  void free_device_synced(Block* block);
  // The same for a block that was idle when it was handed out, and that no queued work uses now but
  // that of its further users.
  void free_unused(Block* block);
  // The same for any block, once the heap's own device has no work left. That device is not called.
  void free_after_own_device(Block* block);

  // The block's free will wait for whatever the stream has queued by then.
  void record_stream(Block* block, const Stream& stream);
  void record_name(Block* block, const StreamName& name);

  // Releases idle memory until at most `keep` bytes are cached. Never waits.
  void release(std::size_t keep, Release how = Release::all);
  // Gives back unused addresses, events and stream records.
  void tidy();
  void trim(std::size_t keep) {
    release(keep);
    tidy();
  }

  std::optional<HostPages> host_pages;  // What `overflow` points to.
  // Sees each new buffer that does not come by the fast path. It must not throw.
  std::function<void(Block*)> after_allocation;
  StreamOrder order;
  PendingFrees pending{order};
  LiveBlocks live{stats};
  Arenas arenas;
  Collector collector{*this, order, pending, arenas, live};
  Pacer pacer{stats, order};
  Supplier supplier{order, arenas, collector, pacer};
  Lockstep lockstep{order, pending, collector};
  ThreadCaches thread_caches;
  UseMeter meter{stats, arenas.main};
  std::unique_ptr<BufferStacks> stacks;  // Null without the setting. Only set at the start.

 private:
  Address take_fast(std::size_t size, TimelineId timeline, StreamId stream, ThreadCache* cache);
  Need need_of(const Request& request);
  Address hand_out(Arena& arena, Block* block, const Request& request);
  void free_after_other_users(Block* block);
  void retire(Block* block, const Stream& stream, std::optional<Mark> mark);
  void note_turn(TimelineId timeline);
  void tell(Change change, const Block& block, const Stream& stream);

  // The main strategy if it is that one, which the fast path inlines. Not `Strategy::paged`, which
  // would bypass a quarantine.
  Paged* const paged_;
  TimelineId turn_ = StreamTable::default_timeline;  // Made the last large allocation.
  std::size_t turn_length_ = 0;
  bool closed_ = false;
};

inline Address Heap::allocate_fast(std::size_t size, StreamId stream, ThreadCache* cache) {
  const TimelineId timeline = order.streams.find(stream);
  if (timeline == idle_timeline || !order.streams.on_own_device(timeline) ||
      (timeline != turn_ && zone_of(size) == Zone::large)) [[unlikely]] {
    return 0;
  }
  return take_fast(size, timeline, stream, cache);
}

inline Address Heap::take_fast(std::size_t size, TimelineId timeline, StreamId stream,
                               ThreadCache* cache) {
  if (live.table.full() || observers.any()) [[unlikely]] {
    return 0;
  }
  const Zone zone = zone_of(size);
  const Need need{align_up(size, min_alignment), min_alignment, zone, timeline, stream};
  Block* block = cache != nullptr ? cache->take(need.size, timeline) : nullptr;
  if (block == nullptr) {
    block = paged_ != nullptr ? paged_->take(need) : arenas.main.strategy->take(need);
  }
  if (block == nullptr) [[unlikely]] {
    return 0;
  }
  block->needs_idle = timeline == idle_timeline;
  block->per_thread = block->recyclable = block->hooked = false;
  turn_length_ += zone == Zone::large && timeline != idle_timeline ? 1 : 0;
  return live.add(arenas.main, block, size, stream);
}

inline bool Heap::free_fast(Address address, std::optional<StreamId> stream, StreamHandle handle,
                            ThreadCache* cache) {
  Block* block = live.table.find(address);
  if (block == nullptr || block->shared || block->needs_idle || block->recyclable ||
      block->arena != &arenas.main || observers.any()) [[unlikely]] {
    return false;
  }
  const TimelineId timeline = order.streams.find(block->stream);
  const bool elsewhere = stream != block->stream && !planted("fast_free_on_another_stream");
  if (stream ? elsewhere || timeline == idle_timeline : !order.streams[timeline].device_synced)
      [[unlikely]] {
    return false;
  }
  const Mark mark = order.mark(timeline, handle, block->size);
  live.remove(arenas.main, block, /*counted=*/true);
  live.deactivate(arenas.main, *block, /*counted=*/true);
  if (cache != nullptr && zone_of(block->size) == Zone::small) {
    cache->put(block, mark, *arenas.main.strategy);
  } else if (paged_ != nullptr) [[likely]] {
    paged_->give(block, mark);
  } else {
    arenas.main.strategy->give(block, mark);
  }
  return true;
}

}  // namespace snug
