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
    Arena& arena = request.pool == no_pool ? main_ : arena_for(request);
    const Need need = need_of(request);
    live_.reserve();
    Block* block = arena.strategy->take(need);
    if (block == nullptr) [[unlikely]] {
      block = miss(arena, need, request.stream);
      if (block == nullptr) return 0;
    }
    return hand_out(arena, block, request);
  }

  // In a pool that keeps its pages. Zero unless those bytes are free for the stream.
  Address allocate_at(const Request& request, Address address);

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
    take_back(block, stream);
    reuse(block, mark);
  }

  // The same on the stream that allocated the block, which `stream` may or may not still be.
  void free_as_allocated(Block* block, const std::optional<Stream>& stream);

  // For a caller that does not record streams: what is freed on the block's stream from now on
  // leaves that stream, or is unmapped, only after all work that the device had by then.
  void distrust_stream_of(const Block& block);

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
  void note_capture(Arena& arena) const;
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
  void release(std::size_t keep);
  // The same, and gives back unused addresses, events and stream records too.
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
      return need_of_host(need, request.stream);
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

  Address hand_out(Arena& arena, Block* block, const Request& request) {
    const Zone zone = zone_of(request.size);
    block->arena = &arena;
    block->requested = request.size;
    block->stream = request.stream.id;
    block->for_host = request.for_host;
    block->per_thread = request.stream.per_thread;
    block->recyclable = request.stream.recyclable && !order_.attached(timeline_of(request.stream));
    live_.insert(block);
    Stats& stats = books_.stats;
    ++stats.counts.allocations;
    stats.buffers.add(zone, 1);
    stats.live.add(zone, request.size);
    stats.allocated.add(zone, block->size);
    stats.active.add(zone, block->size);
    Account& account = arena.account;
    account.allocated += block->size;
    account.active += block->size;
    account.peak = std::max(account.peak, account.allocated);
    if (books_.observers.any_or_journal()) [[unlikely]] {
      tell_allocated(*block, request);
    }
    return block->address;
  }

  void take_back(Block* block, const Stream& stream) {
    live_.erase(block);
    Stats& stats = books_.stats;
    ++stats.counts.frees;
    block->arena->account.allocated -= block->size;
    if (!block->arena->asleep) [[likely]] {
      const Zone zone = zone_of(block->requested);
      stats.buffers.remove(zone, 1);
      stats.live.remove(zone, block->requested);
      stats.allocated.remove(zone, block->size);
    }
    if (books_.observers.any_or_journal()) [[unlikely]] {
      tell_freed(*block, stream);
    }
  }

  void reuse(Block* block, Mark mark) {
    Arena& arena = *block->arena;
    arena.account.active -= block->size;
    if (!arena.asleep) [[likely]] {
      books_.stats.active.remove(zone_of(block->requested), block->size);
    }
    tell(Change::cached, *block);
    arena.strategy->give(block, mark);
  }

  void tell(Change change, const Block& block) {
    if (books_.observers.any()) [[unlikely]] {
      books_.observers.tell(notice_of(change, block));
    }
  }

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

  // When a stream takes over after a long turn of another, most free memory is still the other's.
  // Taking it in first lets the new stream choose from all of it, not scatter its blocks over
  // scraps. The length of the turn pays for the events.
  void note_turn(TimelineId timeline) {
    constexpr std::size_t long_turn = 64;
    ++turn_length_;
    if (timeline == turn_) return;
    turn_ = timeline;
    if (std::exchange(turn_length_, 0) < long_turn) return;
    order_.anticipate(timeline, slack_for(main_.account.peak));
    collect();
  }

  [[nodiscard]] StreamName allocating_stream(const Block& block) const {
    return {block.stream, &order_.device()};
  }

  TimelineId meet(const Stream& stream);
  TimelineId meet(StreamName name);
  TimelineId timeline_of(StreamName name);
  Need need_of_host(Need need, const Stream& stream);
  TimelineId enter(const Stream& stream, Streams& device);
  Users& users_of(Block* block);
  void free_later(Block* block, const Stream& stream);
  std::vector<Mark> marks_of_other_users(const Block& block, const Stream& stream);
  void collect_except(TimelineId own);
  Block* miss(Arena& arena, const Need& need, const Stream& stream);
  Block* attempt(Arena& arena, const Need& need, Effort effort);
  void ask_before_growing(const Arena& arena, const Need& need, const Stream& stream);
  Arena& arena_for(const Request& request);
  void drain_released_pools();
  // Lowers `wanted` by what it could release.
  static void release_from(Arena& arena, std::size_t& wanted);
  void tell_allocated(const Block& block, const Request& request);
  void tell_freed(const Block& block, const Stream& stream);
  void add_user(Block* block, const StreamName& name);
  Notice notice_of(Change change, const Block& block);

  Memory& memory_;
  Books books_;
  StreamOrder order_;
  LiveTable live_;
  Arena main_;
  std::map<PoolId, Arena> pools_;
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
