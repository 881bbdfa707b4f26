#pragma once

#include "cli/check/bench.hpp"

namespace snug::cli::check {

// A buffer, and the words that it should hold.
struct Filled : Span {
  Pattern pattern;
};

// A new heap on one device, in a check's terms. It skips the check if the device lacks the
// strategy.
class TestHeap {
 public:
  TestHeap(Bench& bench, int index, const Settings& settings);

  // The write is queued at once, and not waited for.
  Filled allocate(std::size_t size, StreamHandle stream = nullptr);
  void free(Span buffer, StreamHandle stream = nullptr);
  void rewrite(Filled& buffer);
  void verify(const Filled& buffer, std::string_view which);
  // The heap then has to make do with what it holds.
  void forbid_growth();

  // A part of a buffer of the paged strategy that lies in one page.
  struct Part {
    Span span;
    Address home = 0;  // Where its first byte is in the page's first mapping.
    bool on_host = false;
  };
  std::vector<Part> parts_of(Span buffer);

  Words& words;
  Instance& allocator;
  LockedHeap& heap;
};

// A buffer that the heap has had to put together from holes, in an alias.
struct Loan {
  Filled buffer;
  std::vector<TestHeap::Part> parts;
  std::vector<Filled> between;  // The buffers that keep the holes apart.
};
Loan borrow_holes(TestHeap& heap);

// Its pages are small however large the device is, as `borrow_holes` needs them.
inline Settings small_heap(StrategyName strategy) {
  return {.strategy = strategy, .hard_limit = 64 * mib};
}

}  // namespace snug::cli::check
