#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "heap/live_table.hpp"
#include "heap/strategy.hpp"

namespace snug {

struct Request {
  std::size_t size = 0;  // Above zero and at most max_bytes.
  std::size_t alignment = min_alignment;
  Stream stream;
  bool for_host = false;  // The host will touch it, outside the order of any stream.
};

// One kind of memory on one device, for all streams. Not thread-safe.
class Heap {
 public:
  Heap(Memory& memory, Streams& streams, StrategyName strategy);
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  // Waits for all work that may use the heap, then gives everything back, live blocks included. If
  // it throws, the rest stays with the driver: a leak is better than unmapping under a kernel.
  // Nothing else may be called afterwards.
  void close();

  // Zero when memory is short; `refusal` then has the driver's reason, if it gave one.
  Address allocate(const Request& request) {
    const Need need = need_of(request);
    live_.reserve();
    Block* block = strategy_->take(need);
    if (block == nullptr) [[unlikely]] {
      block = miss(need, request.stream);
      if (block == nullptr) return 0;
    }
    return hand_out(block, request);
  }

  [[nodiscard]] Block* find_live(Address address) const { return live_.find(address); }
  Block* find_live_around(Address address) { return live_.find_around(address); }

  // If this throws, the block is still live.
  void free(Block* block, const Stream& stream) {
    const TimelineId timeline = enter(stream);
    if (block->shared || block->for_host || block->stream != stream.id) [[unlikely]] {
      free_later(block, stream);
      return;
    }
    const Mark mark = order_.mark(timeline, stream.handle, block->size);
    take_back(block);
    reuse(block, mark);
  }

  // The same on the stream that allocated the block, which `stream` may or may not still be.
  void free_as_allocated(Block* block, const std::optional<Stream>& stream);

  // The block's free will wait for whatever the stream has queued by then.
  void record_stream(Block* block, const Stream& stream);
  void record_name(Block* block, const StreamName& name);
  // Orders a stream of `device` after whoever had the block's memory before.
  void prepare_work(const Block* block, const Stream& stream, Streams& device);
  // The block's free will wait for what a stream of `device` has queued by now.
  void record_work(Block* block, const Stream& stream, Streams& device);

  void attach(const Attachment& attachment) {
    order_.attach(timeline_of(attachment.name), attachment);
  }
  // Gives up the handle even if it throws. With `fence`, it first covers the stream's frees.
  void detach(StreamHandle handle, bool fence);

  // Takes in the frees that have finished, without waiting.
  void collect() { collect_except(idle_timeline); }
  // Records a device-wide event for the frees that had no stream to ask.
  void fence_unreachable() { order_.fence_unreachable(); }
  // The next event to wait for to finish the frees up to `tick`, or null if they have finished.
  std::shared_ptr<Event> next_wait(Tick tick);
  [[nodiscard]] Tick now() const { return order_.now(); }

  // Releases idle memory until at most `keep` bytes are cached. Never waits.
  void release(std::size_t keep);
  // The same, and gives back unused addresses, events and stream records too.
  void trim(std::size_t keep);

  // The hard limit must never be below what is held.
  [[nodiscard]] Bounds& limits() { return limits_; }
  [[nodiscard]] Stats& stats() { return stats_; }
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  // Walks every structure, recomputes every total, and aborts on a mismatch.
  void verify() const;

 private:
  struct Pending {
    Block* block = nullptr;
    Mark freed;                // On the stream that may use it first.
    std::vector<Mark> others;  // All must pass.
  };

  // The further users of a live block.
  struct Users {
    std::vector<StreamName> streams;
    std::vector<Mark> work;  // At most one for each timeline.
  };

  Need need_of(const Request& request) {
    const TimelineId timeline = enter(request.stream);
    // A block's stream is remembered by its id alone, as one of this device.
    if (!order_.on_own_device(timeline)) [[unlikely]] {
      fail(Cause::invalid_argument, "cannot allocate on stream {}: it belongs to another device",
           request.stream.handle);
    }
    const Need need{align_up(request.size, min_alignment), request.alignment, zone_of(request.size),
                    timeline, request.stream.id};
    if (request.for_host) [[unlikely]] {
      return need_of_host(need, request.stream.handle);
    }
    if (need.zone == Zone::large) note_turn(timeline);
    return need;
  }

  TimelineId timeline_of(const Stream& stream) {
    const TimelineId known = order_.find(stream.id);
    return known != idle_timeline ? known : meet(stream);
  }

  // For a stream that is about to take memory, or to have an event recorded.
  TimelineId enter(const Stream& stream) {
    const TimelineId timeline = timeline_of(stream);
    if (stream.recyclable) [[unlikely]] {
      order_.join(timeline, stream.handle);
    }
    return timeline;
  }

  Address hand_out(Block* block, const Request& request) {
    const Zone zone = zone_of(request.size);
    block->requested = request.size;
    block->stream = request.stream.id;
    block->for_host = request.for_host;
    block->per_thread = request.stream.per_thread;
    block->recyclable = request.stream.recyclable && !order_.attached(timeline_of(request.stream));
    live_.insert(block);
    ++stats_.counts.allocations;
    stats_.live.add(zone, request.size);
    stats_.allocated.add(zone, block->size);
    stats_.active.add(zone, block->size);
    peak_ = std::max<std::size_t>(peak_, stats_.allocated.all.current());
    return block->address;
  }

  void take_back(Block* block) {
    live_.erase(block);
    ++stats_.counts.frees;
    stats_.live.remove(zone_of(block->requested), block->requested);
    stats_.allocated.remove(zone_of(block->requested), block->size);
  }

  void reuse(Block* block, Mark mark) {
    stats_.active.remove(zone_of(block->requested), block->size);
    strategy_->give(block, mark);
  }

  // When a stream takes over after a long turn of another, most free memory is still the other's.
  // Taking it in first lets the new stream choose from all of it, not scatter its blocks over
  // scraps. The length of the turn pays for the events.
  void note_turn(TimelineId timeline) {
    constexpr std::size_t long_turn = 64;
    ++turn_length_;
    if (timeline == turn_) return;
    turn_ = timeline;
    if (std::exchange(turn_length_, 0) >= long_turn) collect();
  }

  [[nodiscard]] StreamName allocating_stream(const Block& block) const {
    return {block.stream, &order_.device()};
  }

  TimelineId meet(const Stream& stream);
  TimelineId meet(StreamName name);
  TimelineId timeline_of(StreamName name);
  Need need_of_host(Need need, StreamHandle handle);
  TimelineId enter(const Stream& stream, Streams& device);
  Users& users_of(Block* block);
  void free_later(Block* block, const Stream& stream);
  std::vector<Mark> marks_of_other_users(const Block& block, const Stream& stream);
  void collect_except(TimelineId own);
  Block* miss(const Need& need, const Stream& stream);
  Block* attempt(const Need& need, Effort effort);
  void ask_before_growing(const Need& need, const Stream& stream);

  Stats stats_;
  Bounds limits_;
  StreamOrder order_;
  LiveTable live_;
  std::unique_ptr<Strategy> strategy_;
  std::size_t peak_ = 0;  // Of allocated bytes since memory was last given back. It steers growth.
  TimelineId turn_ = StreamOrder::default_timeline;
  std::size_t turn_length_ = 0;
  std::unordered_map<const Block*, Users> users_;
  std::vector<Pending> pending_;
  // The sum of what the timelines had passed when `pending_` was last searched.
  Tick progress_ = 0;
  std::string refusal_;
  bool closed_ = false;
};

}  // namespace snug
