#pragma once

#include <list>

#include "placement/quarantine/poison.hpp"
#include "placement/strategy.hpp"

namespace snug {

// The `debug` setting, wrapped around any strategy. Each buffer gets memory of its own, with poison
// in the **margin** between its last byte and its block's end. A freed buffer is poisoned whole
// once it is idle, kept for a while, and then given back to the driver. Poison that has changed
// ends the process.
//
// A pinned arena is left to the strategy: a graph does write memory that it has
// freed.
class Quarantine final : public Strategy {
 public:
  static constexpr std::size_t most_bytes = 256 * mib;
  static constexpr std::size_t most_buffers = 4096;

  Quarantine(StrategyName name, const Shared& shared, const Poison& poison, std::string tag);

  Block* take(const Need& need) override { return guarding() ? nullptr : inner_->take(need); }
  void give(Block* block, Mark mark) override;
  Block* take_at(Address address, const Need& need) override;
  Block* supply(const Need& need, Effort effort) override;
  void release(std::size_t keep, Release how) override;
  void drop_vacant_pages() override;
  void inspect() const override;
  void forget_contents() override;
  [[nodiscard]] Audit verify() const override;

  Block* isolate(const Need& need) override { return inner_->isolate(need); }
  Patience patience(const Need& need) override {
    return guarding() ? Patience::none : inner_->patience(need);
  }
  [[nodiscard]] bool binds_to_streams() const override { return inner_->binds_to_streams(); }
  void add_timelines(std::size_t count) override { inner_->add_timelines(count); }
  void make_idle(TimelineId timeline, Tick passed) override { inner_->make_idle(timeline, passed); }
  // A use after a free is meant to be found here.
  void release_sparing(std::size_t wanted, const SpanSet& /*spared*/) override {
    release(minus_or_zero(shared_.usage.cached(), wanted), Release::all);
  }
  void release_addresses() override { inner_->release_addresses(); }
  // Every free releases all but the quarantine, which goes once the requests have ended.
  Unused find_unused(const Look& look) override;
  void release_unused() override { release(0, Release::all); }
  void close() override { inner_->close(); }
  Paged* paged() override { return inner_->paged(); }
  void describe(const Describe& tell) const override { inner_->describe(tell); }

 private:
  struct Entry {
    Block* block = nullptr;
    bool has_margin = true;
  };
  using Entries = std::list<Entry>;

  [[nodiscard]] bool guarding() const { return !shared_.usage.pinned(); }
  [[nodiscard]] std::size_t weight_of(const Block& block) const {
    return align_up(block.size, unit_);
  }
  void poison_the_idle(std::size_t most);
  void mend_pages() const;
  void check_margin(const Entry& entry) const;
  void check_freed(const Block& block) const;
  void check(const Block& block, std::size_t from, const char* bug) const;
  void unpoison_all();
  void let_all_go();

  const Shared shared_;
  const Poison& poison_;
  const std::string tag_;
  const std::size_t unit_;  // Of the memory that an isolated block takes.
  // Reading large buffers back would take most of a job's time. Unmapped, they are as well watched,
  // but only `paged` can keep their addresses out of use.
  const std::size_t largest_;
  const std::unique_ptr<Strategy> inner_;
  Entries active_;
  Entries freed_;                                                 // Not known to be idle yet.
  Entries poisoned_;                                              // Oldest first.
  std::unordered_map<const Block*, Entries::iterator> by_block_;  // The active ones.
  std::size_t poisoned_bytes_ = 0;
  std::size_t cached_ = 0;  // At the last look.
  Moment unchanged_since_;
};

}  // namespace snug
