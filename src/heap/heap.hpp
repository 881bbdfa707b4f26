#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "heap/arena.hpp"
#include "heap/live_table.hpp"
#include "heap/pacer.hpp"

namespace snug {

struct Request {
  std::size_t size = 0;  // Above zero and at most max_bytes.
  std::size_t alignment = min_alignment;
  Stream stream;
  bool for_host = false;  // The host will touch it, outside the order of any stream.
  PoolId pool = no_pool;
};

// A graph's pool, or one opening of a buffer by another process. They are numbered together.
using HoldId = std::uint64_t;

// What another process must know to open a buffer.
using Secret = std::array<std::uint64_t, 2>;

// One kind of memory on one device, for all streams. Not thread-safe.
class Heap {
 public:
  Heap(Memory& memory, Streams& streams, StrategyName strategy, const Poison* poison);
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  // Waits for all work that may use the heap, then gives everything back, live blocks included. If
  // it throws, the rest stays with the driver: a leak is better than unmapping under a kernel.
  // Nothing else may be called afterwards.
  void close();
  [[nodiscard]] bool closed() const { return closed_; }

  // Zero when memory is short; `refusal` then has the driver's reason, if it gave one.
  // Given `pause`, also when a wait would spare much growth. The event to wait for is then put
  // there.
  Address allocate(const Request& request, std::shared_ptr<Event>* pause = nullptr);
  Pacer& pacer() { return pacer_; }

  // The usual case of `allocate` and `free`, with no test that it does not need: a buffer for the
  // device, at the least alignment, outside all pools, on an ordinary stream, with nobody watching.
  // Anything else changes nothing, and is left to those two.
  Address allocate_quickly(std::size_t size, StreamId stream) {
    const TimelineId timeline = order_.find(stream);
    const Zone zone = zone_of(size);
    if (timeline == idle_timeline || !order_.on_own_device(timeline) ||
        (timeline != turn_ && zone == Zone::large) || live_.full() ||
        books_.observers.any_or_journal()) [[unlikely]] {
      return 0;
    }
    Block* block = main_.strategy->take(
        {align_up(size, min_alignment), min_alignment, zone, timeline, stream});
    if (block == nullptr) [[unlikely]] {
      return 0;
    }
    turn_length_ += zone == Zone::large ? 1 : 0;
    block->for_host = block->per_thread = block->recyclable = false;
    return hand_out(main_, block, size, stream);
  }

  // With no stream, as `free_warily`.
  bool free_quickly(Address address, std::optional<StreamId> stream, StreamHandle handle) {
    Block* block = live_.find(address);
    if (block == nullptr || block->shared || block->for_host || block->recyclable ||
        block->arena != &main_ || books_.observers.any_or_journal()) [[unlikely]] {
      return false;
    }
    const TimelineId timeline = order_.find(block->stream);
    if (stream ? *stream != block->stream || timeline == idle_timeline
               : !order_.distrusted(timeline)) [[unlikely]] {
      return false;
    }
    const Mark mark = order_.mark(timeline, handle, block->size);
    take_back(main_, block);
    reuse(main_, block, mark);
    return true;
  }

  // In a pool that keeps its pages. Zero unless those bytes are free for the stream.
  Address allocate_at(const Request& request, Address address);

  [[nodiscard]] Block* find_live(Address address) const { return live_.find(address); }
  Block* find_live_around(Address address) { return live_.find_around(address); }

  // If this throws, the block is still live.
  void free(Block* block, const Stream& stream);

  // The same on the stream that allocated the block, which `stream` may or may not still be.
  void free_as_allocated(Block* block, const std::optional<Stream>& stream);

  // The same for a caller that does not record streams: what is freed on the block's stream from
  // now on leaves that stream, or is unmapped, only after all work that the device had by then.
  void free_warily(Block* block);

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

  // ---- Pools ----

  // Null before `add_arena`, and again once a released pool is empty.
  Arena* find_arena(PoolId pool);
  Arena& add_arena(const ArenaPlan& plan);
  [[nodiscard]] std::vector<PoolId> pools_tagged(std::string_view tag) const;
  // For every heap, since the pool's graphs may hold blocks of any.
  void release_pool(PoolId pool);
  // From its first capture on, a pool keeps its pages.
  void keep_pages(Arena& arena) const;
  void set_asleep(Arena& arena, bool asleep);
  [[nodiscard]] std::size_t live_bytes(const Arena& arena) const;

  // ---- Graphs and other processes ----

  void begin_capture(const Capture& capture);
  void end_capture(const Capture& capture) { order_.end_capture(capture); }
  [[nodiscard]] const std::vector<Capture>& captures() const { return order_.captures(); }
  // A capturing stream must go through this before it is passed to anything else.
  void admit(Stream& stream, const char* action);
  // The block is not reused before the pools of the captures under way are released.
  void hold_for_graphs(Block* block);

  // Returns the block's secret, which is `fresh` unless it has one.
  Secret export_block(Block* block, const Secret& fresh);
  // The pages stay as they are until the hold is dropped.
  Backing hold_for_import(Address address, const Secret& secret, HoldId id);
  void drop_hold(HoldId id);
  [[nodiscard]] bool imported(const Arena& arena) const;

  // ---- Giving memory back ----

  // Takes in the frees that have finished, without waiting.
  void collect() { collect_except(idle_timeline); }
  // Records a device-wide event for the frees that had no stream to ask.
  void fence_unreachable() { order_.fence_unreachable(); }
  // The next event to wait for to finish the frees up to `tick`, or null if they have finished.
  std::shared_ptr<Event> next_wait(Tick tick);
  [[nodiscard]] Tick now() const { return order_.now(); }

  // Cached and pending bytes, apart from those that a pool has to keep.
  [[nodiscard]] std::size_t kept() const;
  // Releases idle memory until at most `keep` bytes are cached. Never waits.
  void release(std::size_t keep) { release(keep, &Strategy::release); }
  // As in Strategy.
  void release_surplus(std::size_t keep) { release(keep, &Strategy::release_surplus); }
  // As `release`, and gives back unused addresses, events and stream records too.
  void trim(std::size_t keep);

  // ---- The books ----

  // The hard limit must never be below what is held.
  [[nodiscard]] Bounds& limits() { return books_.limits; }
  [[nodiscard]] Stats& stats() { return books_.stats; }
  [[nodiscard]] Observers& observers() { return books_.observers; }
  void describe(const Observer& observer);
  // Tells it of the pools and the live buffers, and then of all that follows.
  void begin_journal(Journal& journal);
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  template <typename Visit>
  void for_each_live(const Visit& visit) const {
    live_.for_each(visit);
  }

  // As in Strategy.
  void inspect();
  // Walks every structure, recomputes every total, and aborts on a mismatch.
  void verify() const;

 private:
  struct Hold {
    HoldId id = 0;
    Streams* device = nullptr;  // Of the graph. Null for a process.

    bool operator==(const Hold&) const = default;
  };

  struct Pending {
    Block* block = nullptr;
    Mark freed;                // On the stream that may use it first, if any.
    std::vector<Mark> others;  // All must pass.
    std::vector<Hold> holds;   // All must be dropped.
  };

  // The further users of a live block.
  struct Users {
    std::vector<StreamName> streams;
    std::vector<Mark> work;  // At most one for each timeline.
    std::vector<Hold> holds;
    std::optional<Secret> secret;
  };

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

  // The sizes are copied, since the compiler must take any store to a counter for one to them.
  Address hand_out(Arena& arena, Block* block, std::size_t requested, StreamId stream) {
    const std::size_t size = block->size;
    const Zone zone = zone_of(requested);
    block->arena = &arena;
    block->requested = requested;
    block->stream = stream;
    live_.insert(block);
    Stats& stats = books_.stats;
    ++stats.counts.allocations;
    stats.buffers.add(zone, 1);
    stats.live.add(zone, requested);
    stats.allocated.add(zone, size);
    stats.active.add(zone, size);
    Account& account = arena.account;
    account.allocated += size;
    account.active += size;
    account.peak = std::max(account.peak, account.allocated);
    return block->address;
  }

  void take_back(Arena& arena, Block* block) {
    const std::size_t size = block->size;
    const std::size_t requested = block->requested;
    live_.erase(block);
    Stats& stats = books_.stats;
    ++stats.counts.frees;
    arena.account.allocated -= size;
    if (!arena.asleep) [[likely]] {
      const Zone zone = zone_of(requested);
      stats.buffers.remove(zone, 1);
      stats.live.remove(zone, requested);
      stats.allocated.remove(zone, size);
    }
  }

  void reuse(Arena& arena, Block* block, Mark mark) {
    const std::size_t size = block->size;
    arena.account.active -= size;
    if (!arena.asleep) [[likely]] {
      books_.stats.active.remove(zone_of(block->requested), size);
    }
    arena.strategy->give(block, mark);
  }

  // The same three for any arena, and with a word to those who watch.
  Address hand_out(Arena& arena, Block* block, const Request& request);
  void take_back(Block* block, const Stream& stream);
  void reuse(Block* block, Mark mark);

  // A launch rewrites the memory that its graph has freed, long after any event. Like PyTorch's
  // allocator, we leave that memory to the stream that was captured, whose user knows of the graph.
  [[nodiscard]] bool stays_with(TimelineId timeline, const Arena& arena) const {
    return arena.account.keeps_pages && order_.captured(timeline);
  }

  template <typename Visit>
  void for_each_arena(const Visit& visit) {
    for (auto& [pool, arena] : pools_) visit(arena);
    visit(main_);
  }

  template <typename Visit>
  void for_each_active(const Visit& visit) const {
    live_.for_each(visit);
    for (const Pending& pending : pending_) visit(*pending.block);
  }

  [[nodiscard]] StreamName allocating_stream(const Block& block) const {
    return {block.stream, &order_.device()};
  }

  TimelineId meet(const Stream& stream);
  TimelineId meet(StreamName name);
  TimelineId timeline_of(StreamName name);
  Need need_of(const Request& request);
  Need need_of_host(Need need, const Stream& stream);
  TimelineId enter(const Stream& stream, Streams& device);
  Users& users_of(Block* block);
  void free_later(Block* block, const Stream& stream);
  std::vector<Mark> marks_of_other_users(const Block& block, const Stream& stream);
  void note_turn(TimelineId timeline);
  void collect_except(TimelineId own);
  Block* miss(Arena& arena, const Need& need, const Stream& stream, std::shared_ptr<Event>* pause);
  void count_awaited(Arena& arena) const;
  bool runs_ahead(const Arena& arena, const Need& need);
  Block* attempt(Arena& arena, const Need& need, Effort effort);
  void ask_before_growing(const Arena& arena, const Need& need, const Stream& stream);
  Arena& arena_for(const Request& request);
  void stop_keeping_pages(Arena& arena);
  void drain_released_pools();
  void finish_closing();
  using Release = void (Strategy::*)(std::size_t);
  void release(std::size_t keep, Release way);
  // Lowers `wanted` by what it could release.
  static void release_from(Arena& arena, std::size_t& wanted, Release way = &Strategy::release);
  void tell(Change change, const Block& block);
  void add_user(Block* block, const StreamName& name);
  Notice notice_of(Change change, const Block& block);

  Memory& memory_;
  const Poison* poison_;
  Books books_;
  StreamOrder order_;
  Pacer pacer_;
  LiveTable live_;
  Arena main_;
  std::map<PoolId, Arena> pools_;
  std::map<PoolId, Arena> closing_;  // Empty ones, until the driver has taken their addresses back.
  TimelineId turn_ = StreamOrder::default_timeline;
  std::size_t turn_length_ = 0;
  std::unordered_map<const Block*, Users> users_;
  std::vector<Pending> pending_;
  // The sum of what the timelines had passed when `pending_` was last searched.
  std::optional<Tick> progress_;
  std::string refusal_;
  bool closed_ = false;
};

}  // namespace snug
