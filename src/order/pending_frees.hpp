#pragma once

#include "core/usage.hpp"
#include "order/stream_order.hpp"

namespace snug {

// A graph's pool, or one opening of a buffer by another process. They are numbered together.
using HoldId = std::uint64_t;

// What another process must know to open a buffer.
using Secret = std::array<std::uint64_t, 2>;

// Keeps a block for a user that no event can be asked about.
struct Hold {
  HoldId id = 0;
  Streams* device = nullptr;  // Of the graph. Null for a process, or a pool in lockstep.

  bool operator==(const Hold&) const = default;
};

// The further users of a live block.
struct Users {
  std::vector<StreamName> streams;
  std::vector<Mark> work;  // At most one for each timeline.
  std::vector<Hold> holds;
  std::optional<Secret> secret;
};

// The frees that the order of one stream does not make safe, and the users that they wait for.
class PendingFrees {
 public:
  struct Free {
    Block* block = nullptr;
    Usage* usage = nullptr;                      // Of its arena.
    Mark freed;                                  // On the stream that may use it first, if any.
    std::vector<Mark> others;                    // All must pass.
    std::vector<Hold> holds;                     // All must be dropped.
    std::vector<std::shared_ptr<Event>> events;  // In lockstep, for each of `others`.
  };

  // Which freed blocks an arena gives back to the stream that allocated them.
  struct Affinity {
    bool all = false;
    bool of_captured_streams = false;
    bool lockstep = false;  // The block is held for its pool, until `remove` or the pool's release.
  };

  explicit PendingFrees(StreamOrder& order) : order_(order) {}

  Users& users_of(Block* block);
  // The block's free will wait for whatever the stream has queued by then.
  void add_user(Block* block, const StreamName& name);
  // The block's free will wait for what a stream of `device` has queued by now.
  void add_work(Block* block, const Stream& stream, Streams& device);
  // The block, which lies in `pool`, is not reused before the pools of the open captures are
  // released.
  void hold_for_graphs(Block* block, PoolId pool);
  void drop_hold(HoldId id);
  // The block's free will wait for no stream of that device.
  void drop_streams(Block* block, const Streams& device);
  // For a stream whose id may pass to another.
  void stop_counting_on(const StreamName& name);

  // Returns a mark if that is all the block has to wait for, and else keeps the block. If this
  // throws, nothing has changed for the block.
  std::optional<Mark> add(Block* block, Usage& usage, const Stream& stream, Affinity affinity);
  // The same for a block that no queued work uses, other than that of its further users. True if it
  // waits for none.
  bool add_unused(Block* block, Usage& usage);
  // For a block with a hold.
  void remove(const Free& free) { frees_.erase(frees_.begin() + (&free - frees_.data())); }
  // Hands over the blocks that no longer wait, each with the mark of its free.
  void collect(const std::function<void(Block*, Mark)>& reuse);
  // Puts a mark on every stream and device that may be using a block.
  void mark_all_users();

  [[nodiscard]] const std::vector<Free>& frees() const { return frees_; }
  [[nodiscard]] const std::unordered_map<const Block*, Users>& users() const { return users_; }

 private:
  std::vector<Mark> marks_of_other_users(const Block& block, const Stream& stream);
  bool keep_if_waiting(Free free);

  StreamOrder& order_;
  std::unordered_map<const Block*, Users> users_;
  std::vector<Free> frees_;
  // The sum of what the timelines had passed when `frees_` was last searched.
  std::optional<Tick> progress_;
};

}  // namespace snug
