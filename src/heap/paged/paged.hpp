#pragma once

#include "heap/paged/free_space.hpp"
#include "heap/paged/pager.hpp"

namespace snug {

// The `paged` strategy: one run of pages for all streams, mapped again where need be.
class Paged final : public Strategy {
 public:
  explicit Paged(const Shared& shared) : shared_(shared), pager_(shared, space_) {}

  [[gnu::flatten]] Block* take(const Need& need) override { return space_.take(need); }

  [[gnu::flatten]] void give(Block* block, Mark mark) override {
    if (block->loan) [[unlikely]] {
      pager_.lender().take_back(block, mark);
    } else {
      space_.give(block, mark);
    }
  }

  Block* take_at(Address address, const Need& need) override;
  Block* supply(const Need& need, std::size_t peak, Effort effort) override;
  Block* isolate(const Need& need) override { return pager_.isolate(need); }
  Patience patience(const Need& need) override;
  [[nodiscard]] std::optional<std::size_t> busy_bytes_except(TimelineId timeline) const override {
    return space_.busy_bytes_except(timeline);
  }

  void add_timelines(std::size_t count) override { space_.add_timelines(count); }
  void make_idle(TimelineId timeline, Tick passed) override { space_.make_idle(timeline, passed); }

  void release(std::size_t keep) override { pager_.release(keep); }
  void release_surplus(std::size_t keep) override { pager_.release_surplus(keep); }
  void release_addresses() override { pager_.release_addresses(); }
  void close() override { pager_.close(); }
  Sleeper* sleeper() override { return &pager_.sleeper(); }
  [[nodiscard]] Backing pages_of(const Block& block) const override;
  void describe(const Describe& tell) const override;
  [[nodiscard]] Audit verify() const override;

 private:
  const Shared shared_;
  FreeSpace space_;
  Pager pager_;
};

}  // namespace snug
