#include "base/text.hpp"
#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"

namespace snug::cli::check {

// Each view has read the old words before the other writes, so a cache that goes by address would
// give them again.
std::string check_aliasing(Bench& bench, int index) {
  if (!bench.station(index).device.memory(Kind::device).traits().can_alias)
    throw Stop(Outcome::skipped, "snugalloc maps no page twice on this device");
  TestHeap heap(bench, index, small_heap(StrategyName::paged));
  Loan loan = borrow_holes(heap);
  const auto at_home = [&](const TestHeap::Part& part) {
    return Filled{{part.home, part.span.size},
                  loan.buffer.pattern.from_byte(part.span.address - loan.buffer.address)};
  };
  for (int round = 0; round < 3; ++round) {
    if (round > 0) heap.rewrite(loan.buffer);
    heap.verify(loan.buffer, "written and read through an alias");
    for (const TestHeap::Part& part : loan.parts)
      heap.verify(at_home(part), "written through an alias and read at the first address");
    loan.buffer.pattern = Pattern::fresh();
    for (const TestHeap::Part& part : loan.parts)
      heap.words.write(at_home(part), at_home(part).pattern, nullptr);
    heap.verify(loan.buffer, "written at the first address and read through an alias");
  }
  for (const Filled& each : loan.between) heap.verify(each, "in the buffers beside an alias");
  return fmt::format("{} in {} pages agreed at two addresses", format_size(loan.buffer.size),
                     loan.parts.size());
}

}  // namespace snug::cli::check
