#pragma once

#include "placement/block_list.hpp"
#include "placement/plain/allocations.hpp"
#include "placement/plain/block_tree.hpp"
#include "placement/strategy.hpp"

namespace snug {

// What the strategies over plain driver allocations have in common. They can give back only whole
// allocations, and do so from the least recently used on, no more than is needed.
class Plain : public Strategy {
 public:
  explicit Plain(const Shared& shared)
      : shared_(shared), allocations_(shared.memory, shared.usage) {
    if (is_registered()) {
      for (const Zone zone : zones) trees_[zone].break_ties_by(allocations_);
    }
  }

  Block* supply(const Need& need, Effort effort) final;
  Block* isolate(const Need& need) final;
  Block* take_at(Address address, const Need& need) final;
  void release(std::size_t keep, Release how) final;
  void release_sparing(std::size_t wanted, const SpanSet& spared) final;
  Unused find_unused(const Look& look) final;
  [[nodiscard]] bool can_release_unused() const final;
  void release_unused() final;
  void close() final;
  void describe(const Describe& tell) const final;
  [[nodiscard]] Audit verify() const final;

 protected:
  // A new allocation for a need.
  struct Plan {
    std::size_t size = 0;
    std::size_t alignment = min_alignment;
    std::size_t budget = unlimited;  // Held memory beyond this evicts, if the devices are idle.
  };

  [[nodiscard]] virtual Plan plan(const Need& need, std::size_t peak, Effort effort) const = 0;
  // Makes the need's live block out of a free one that is in no tree. Two nodes are reserved.
  virtual Block* cut(Block* block, const Need& need) = 0;

  // The same at an address inside a free block that is still in its tree. Null if it cannot.
  virtual Block* cut_at(Block* block, Address address, const Need& need) = 0;

  // `block->zone` names the tree.
  void list(Block* block);
  void unlist(Block* block);

  BlockTree& tree(Zone zone) { return trees_[zone]; }
  [[nodiscard]] const MemoryTraits& traits() const { return shared_.memory.traits(); }
  // Its owner may have registered the memory with other ranks, so the layout must depend on nothing
  // but the calls.
  [[nodiscard]] bool is_registered() const { return shared_.usage.pin == Pin::pages; }
  BlockList& blocks() { return blocks_; }

 private:
  Block* grow(const Need& need, const Plan& plan);
  bool evict(std::size_t least, std::size_t wanted);
  void evict_abandoned();
  void keep_within_budget(const Need& need, Plan& plan);
  [[nodiscard]] bool devices_are_idle() const;
  void discard(const std::vector<Block*>& chosen);
  // Releasing may wait for the device, which would break a capture.
  [[nodiscard]] bool may_evict() const {
    return !shared_.usage.pinned() && !shared_.order.captures.any();
  }
  [[nodiscard]] std::size_t held() const { return shared_.usage.held(); }

  const Shared shared_;
  BlockList blocks_;
  PerZone<BlockTree> trees_;
  Allocations allocations_;
  // What the last look found.
  std::vector<Block*> unused_;
  bool has_outsized_ = false;
};

}  // namespace snug
