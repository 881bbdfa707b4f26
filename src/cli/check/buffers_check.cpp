// ROCm has lost writes just after mapping, refused access to pages of mixed sizes, and kept the
// memory of released pages. Each round here would meet all three.
#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"

namespace snug::cli::check {
namespace {

// Other jobs change the driver's figure too, so one round proves nothing.
constexpr int buffer_rounds = 5;
constexpr int leaking_rounds = 4;

// True if the driver counted the memory as taken, and still does once it has been released.
bool round_leaks(TestHeap& heap, const std::vector<std::size_t>& sizes) {
  const auto free_now = [&] { return heap.heap.memory().info().free; };
  const std::size_t free_before = free_now();
  std::vector<Filled> buffers;
  buffers.reserve(sizes.size());
  for (const std::size_t size : sizes) buffers.push_back(heap.allocate(size));
  for (const Filled& each : buffers) heap.verify(each, "written to new memory");
  const std::size_t half = heap.heap.stats().held.all.current() / 2;
  const std::size_t free_between = free_now();
  for (const Filled& each : buffers) heap.free(each);
  trim(heap.heap, 0);
  if (free_between + half > free_before) return false;
  const Deadline deadline = Clock::now() + std::chrono::milliseconds(200);
  for (; free_now() < free_between + half; pause_briefly()) {
    if (Clock::now() > deadline) return true;
  }
  return false;
}

}  // namespace

std::string check_buffers(Bench& bench, int index, StrategyName strategy) {
  TestHeap heap(bench, index, {.strategy = strategy});
  std::vector<std::size_t> sizes{1000, 300 * kib, (3 * mib) + 4, 2 * mib, 11 * mib};
  int leaks = 0;
  for (int round = 0; round < buffer_rounds; ++round) {
    // A driver may cache its plain allocations.
    if (round_leaks(heap, sizes) && strategy == StrategyName::paged) ++leaks;
    std::ranges::rotate(sizes, sizes.begin() + 1);
  }
  if (leaks >= leaking_rounds) {
    throw Stop(Outcome::failed, "the driver kept the memory of released pages in {} of {} rounds",
               leaks, buffer_rounds);
  }
  return fmt::format("{} rounds of new memory, written at once and released", buffer_rounds);
}

}  // namespace snug::cli::check
