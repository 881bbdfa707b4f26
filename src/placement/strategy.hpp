#pragma once

#include "base/settings.hpp"
#include "placement/budget.hpp"
#include "placement/look.hpp"

namespace snug {

// What to learn about the asking stream's own frees before growing.
enum class Patience : std::uint8_t { none, poll, wait };

// The parts of the heap that a strategy works with.
struct Shared {
  CountedMemory memory;
  StreamOrder& order;
  Usage& usage;
  Budget& budget;

  [[nodiscard]] std::size_t granularity() const { return memory.traits().granularity; }
};

// At every free, a strategy may leave what is not worth the driver's time.
enum class Release : std::uint8_t { all, surplus };

class Paged;

// What a strategy finds when it walks its own structures.
struct Audit {
  std::size_t active = 0;
  std::size_t loans = 0;
  std::size_t spilled = 0;
  PerZone<std::size_t> held;
  PerZone<std::size_t> pieces;

  void add_piece(Zone zone, std::size_t size) {
    held[zone] += size;
    ++pieces[zone];
  }
};

// Where blocks come from, and where free ones are kept. Stream order, limits and statistics are the
// heap's. No call waits for the program's streams.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // The fast path: no driver call. `take` returns null on a miss, and `give` cannot fail.
  virtual Block* take(const Need& need) = 0;
  virtual void give(Block* block, Mark mark) = 0;
  // What these two write for a small block on the default stream.
  virtual void list_hot(HotLines& /*lines*/) const {}

  // Makes a live block at exactly this address. Null unless all of it is free for the need's
  // stream.
  virtual Block* take_at(Address address, const Need& need) = 0;

  // Null if this effort is not enough. If it throws, the heap is as usable as before.
  virtual Block* supply(const Need& need, Effort effort) = 0;
  // A block in new memory of its own, which may go on beyond the need. Null at the hard limit.
  virtual Block* isolate(const Need& need) = 0;
  virtual Patience patience(const Need& /*need*/) { return Patience::poll; }
  // Whether free memory stays with the stream that allocated it, wherever it was freed.
  [[nodiscard]] virtual bool binds_to_streams() const { return false; }

  // Timelines below `count` may appear in marks from now on.
  virtual void add_timelines(std::size_t /*count*/) {}
  // It may skip the blocks that the last call for this timeline has covered.
  virtual void make_idle(TimelineId /*timeline*/, Tick /*passed*/) {}

  // Releases idle memory until at most `keep` bytes are cached.
  virtual void release(std::size_t keep, Release how) = 0;
  // Sees to it that later frees do not keep about so much free memory from becoming idle.
  virtual void set_aside(std::size_t /*wanted*/) {}
  // Releases `wanted` idle bytes if it can, though no page or allocation with a spared address.
  virtual void release_sparing(std::size_t wanted, const SpanSet& spared) = 0;
  virtual void release_addresses() {}
  // For a sleeping arena: its pages that hold no buffer will not wake.
  virtual void drop_vacant_pages() {}

  // The steps of `idle_reclaim`, within one hold of the lock. The first changes no block and calls
  // no driver, so that a job which uses all its memory keeps its layout.
  virtual Unused find_unused(const Look& look) = 0;
  // Sees to it that later frees do not keep what was found from becoming idle.
  virtual void set_unused_aside(const Look& /*look*/) {}
  // False if it is all still waiting for its own frees.
  [[nodiscard]] virtual bool can_release_unused() const { return true; }
  // As much of it as is idle.
  virtual void release_unused() = 0;

  // Gives everything back, live blocks included. No queued work may be using them. After a
  // failure it may be called again, and nothing else may.
  virtual void close() = 0;

  // For those who need pages. Null for the plain strategies.
  virtual Paged* paged() { return nullptr; }

  // Gives what is held, apart from the loans.
  using Describe = std::function<void(Change, Span, Zone)>;
  virtual void describe(const Describe& tell) const = 0;

  // Aborts if the program has written where it may not, as far as the strategy can tell.
  virtual void inspect() const {}
  // The arena is going to sleep, which may lose the contents of its memory.
  virtual void forget_contents() {}

  // Aborts on a mismatch.
  [[nodiscard]] virtual Audit verify() const = 0;
};

// `name` is not `automatic`.
std::unique_ptr<Strategy> make_strategy(StrategyName name, const Shared& shared);

}  // namespace snug
