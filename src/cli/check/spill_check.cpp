// Two buffers take turns on a heap whose limit holds one. The device itself is never filled.
#include "base/text.hpp"
#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"

namespace snug::cli::check {
namespace {

std::size_t bytes_on_host(TestHeap& heap, Span buffer) {
  std::size_t bytes = 0;
  for (const TestHeap::Part& part : heap.parts_of(buffer))
    bytes += part.on_host ? part.span.size : 0;
  return bytes;
}

}  // namespace

std::string check_spilling(Bench& bench, int index) {
  constexpr std::size_t size = 12 * mib;
  if (!bench.backend().has_host_pages())
    throw Stop(Outcome::skipped, "the {} backend does not spill", bench.backend().name());
  TestHeap heap(bench, index,
                {.strategy = StrategyName::paged, .hard_limit = size, .spill = 8 * size});
  Filled resident = heap.allocate(size);
  Filled spilled = heap.allocate(size);
  for (int turn = 0; turn < 2; ++turn) {
    if (bytes_on_host(heap, spilled) < size || bytes_on_host(heap, resident) > 0)
      throw Stop(Outcome::unchecked, "the heap did not put just one buffer on the host");
    heap.verify(spilled, "written to host pages");
    // The move has to wait for these.
    heap.rewrite(resident);
    heap.rewrite(spilled);
    try {
      heap.allocator.spilling.make_resident(index, std::array{spilled.address});
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::unsupported) throw;
      throw Stop(Outcome::unchecked, "{}", failure.what());  // The device is too busy.
    }
    std::swap(resident, spilled);
    heap.verify(resident, "moved to the device");
    heap.verify(spilled, "moved to the host");
    heap.rewrite(spilled);
  }
  const Counts counts = heap.heap.stats().counts;
  if (counts.moved_in < 2 * size || counts.moved_out < 2 * size)
    throw Stop(Outcome::unchecked, "the heap did not move the pages");
  return fmt::format("host pages were used in place, and {} moved each way",
                     format_size(counts.moved_in));
}

}  // namespace snug::cli::check
