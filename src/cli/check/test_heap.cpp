#include "cli/check/test_heap.hpp"

#include "placement/paged/paged.hpp"

namespace snug::cli::check {
namespace {

LockedHeap& start_heap(Instance& allocator, int index) {
  try {
    return allocator.heaps.at(index);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::unsupported) throw;
    throw Stop(Outcome::skipped, "{}", failure.what());
  }
}

}  // namespace

TestHeap::TestHeap(Bench& bench, int index, const Settings& settings)
    : words(*bench.station(index).words),
      allocator(bench.open(settings)),
      heap(start_heap(allocator, index)) {}

Filled TestHeap::allocate(std::size_t size, StreamHandle stream) {
  const Filled buffer{{to_address(heap.allocate(size, stream)), size}, Pattern::fresh()};
  words.write(buffer, buffer.pattern, stream);
  return buffer;
}

void TestHeap::free(Span buffer, StreamHandle stream) {
  heap.free(to_pointer(buffer.address), stream);
}

void TestHeap::rewrite(Filled& buffer) {
  buffer.pattern = Pattern::fresh();
  words.write(buffer, buffer.pattern, nullptr);
}

void TestHeap::verify(const Filled& buffer, std::string_view which) {
  words.verify(buffer, buffer.pattern, which);
}

void TestHeap::forbid_growth() {
  set_hard_limit(heap, heap.stats().held.all.current());
}

std::vector<TestHeap::Part> TestHeap::parts_of(Span buffer) {
  std::vector<Part> parts;
  const auto add = [&](const Page& page, Address view) {
    const Address from = std::max(view, buffer.address);
    const Address to = std::min(view + page.size, buffer.end());
    parts.push_back(
        {{from, to - from}, page.address + (from - view), page.location == Location::host});
  };
  HeapLock(heap)->arenas.main.strategy->paged()->for_each_page_under(buffer, add);
  return parts;
}

// The holes share pages with their neighbours. Their last writes are still queued when they are
// lent, as a job's would be.
Loan borrow_holes(TestHeap& heap) {
  constexpr std::size_t hole = 5 * mib;
  Loan loan;
  std::array<Filled, 3> holes;
  for (Filled& each : holes) {
    each = heap.allocate(hole);
    loan.between.push_back(heap.allocate(3 * mib));
  }
  heap.forbid_growth();
  for (Filled& each : holes) {
    heap.rewrite(each);
    heap.free(each);
  }
  loan.buffer = heap.allocate(2 * hole);
  loan.parts = heap.parts_of(loan.buffer);
  const auto is_at_home = [](const TestHeap::Part& part) { return part.span.address == part.home; };
  if (heap.heap.stats().counts.loans == 0 || std::ranges::any_of(loan.parts, is_at_home))
    throw Stop(Outcome::unchecked, "the heap met the request without an alias");
  return loan;
}

}  // namespace snug::cli::check
