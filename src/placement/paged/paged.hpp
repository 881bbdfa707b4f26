#pragma once

#include "placement/paged/annex.hpp"
#include "placement/paged/lender.hpp"
#include "placement/paged/releaser.hpp"
#include "placement/paged/stream_affinity.hpp"
#include "placement/paged/unused_pages.hpp"

namespace snug {

// Walks the strategy's structures, and aborts on a mismatch.
Audit audit(const FreeSpace& space, const PageStore& pages, const Aliases& aliases);

// The `paged` strategy: one run of pages for all streams. A miss has three ways to find memory:
//  - grow: map new pages where the fewest are lacking;
//  - lend: map scattered free pages side by side in an alias;
//  - trade: release idle pages to make room for growth, where lending is not possible.
// While the device has room, it lends and trades only as far as its allowance goes.
class Paged final : public Strategy {
 public:
  explicit Paged(const Shared& shared) : shared_(shared) {}

  [[gnu::flatten]] Block* take(const Need& need) override { return fit_.take(need); }

  [[gnu::flatten]] void give(Block* block, Mark mark) override {
    if (block->loan) [[unlikely]] {
      lender_.take_back(block, mark);
    } else {
      space_.give(block, mark);
    }
  }

  void list_hot(HotLines& lines) const override { space_.list_hot(lines); }
  Block* take_at(Address address, const Need& need) override;
  Block* supply(const Need& need, Effort effort) override;
  Block* isolate(const Need& need) override { return grower_.isolate(need); }
  Patience patience(const Need& need) override;

  void add_timelines(std::size_t count) override { space_.add_timelines(count); }
  void make_idle(TimelineId timeline, Tick passed) override { space_.make_idle(timeline, passed); }

  void release(std::size_t keep, Release how) override { releaser_.release(keep, how); }
  void set_aside(std::size_t wanted) override { releaser_.set_aside(wanted); }
  void release_sparing(std::size_t wanted, const SpanSet& spared) override {
    releaser_.release_sparing(wanted, spared);
  }
  void release_addresses() override { releaser_.release_addresses(); }
  void drop_vacant_pages() override { releaser_.release_unused_in_sleep(); }
  Unused find_unused(const Look& look) override {
    const bool found = unused_.choose(look) || !pages_.discarded().empty();
    return found ? Unused::pages : Unused::nothing;
  }
  void set_unused_aside(const Look& look) override { unused_.set_aside(look); }
  void release_unused() override;
  void close() override { releaser_.release_everything(); }
  void describe(const Describe& tell) const override;
  [[nodiscard]] Audit verify() const override { return audit(space_, pages_, aliases_); }

  Paged* paged() override { return this; }
  void release_idle_if(const std::function<bool(const Page&)>& chosen) {
    releaser_.release_idle_if(chosen);
  }
  void release_spilled() { releaser_.release_spilled(); }
  // Removes all views of the pages in a span. No buffer or queued work may be using those.
  void remove_views(Span span);
  // Visits the pages under a block, each with the address at which the block shows it.
  void for_each_page_under(Span block,
                           const std::function<void(const Page&, Address)>& visit) const;
  // Whether an address is in one of its ranges or aliases.
  [[nodiscard]] bool has_address(Address address) const;
  PageStore& pages() { return pages_; }
  [[nodiscard]] const FreeSpace& space() const { return space_; }
  [[nodiscard]] const Aliases& aliases() const { return aliases_; }

 private:
  void leave_the_host(const Need& need, Effort effort);
  Block* find_memory(const Need& need, Effort effort);
  [[nodiscard]] std::size_t aim_for(const Need& need) const;
  Pressure pressure_of(const Need& need, std::size_t growth, const Bounds& bounds);

  const Shared shared_;
  FreeSpace space_;
  BestFit fit_{space_};
  PageStore pages_{shared_.memory, shared_.usage};
  Aliases aliases_{shared_, pages_};
  Allowance allowance_{shared_.order, shared_.usage};
  StreamAffinity affinity_{shared_, space_, aliases_};
  Lender lender_{shared_, space_, pages_, aliases_, allowance_};
  Grower grower_{shared_, space_, fit_, pages_};
  Annex annex_{shared_, space_, fit_, grower_};
  Releaser releaser_{shared_, space_, pages_, aliases_, allowance_};
  UnusedPages unused_{shared_, space_, pages_};
};

}  // namespace snug
