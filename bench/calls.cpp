// The fast path through the C API, on the host backend, against the number of live buffers, and
// with a recording to a real file. Also a free under `release_threshold`, on `sim`.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "snugalloc/snugalloc.hpp"

namespace {

void allocate_and_free(benchmark::State& state, bool recording) {
  const snug::Allocator allocator("backend:host");
  const auto size_of = [](std::size_t i) { return 512 * (1 + (i % 7)); };
  std::vector<void*> buffers(2 * static_cast<std::size_t>(state.range(0)));
  for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i] = allocator.allocate(size_of(i));
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator.deallocate(buffers[i], nullptr);

  const auto file = std::filesystem::temp_directory_path() /
                    ("snug_bench_calls." + std::to_string(getpid()) + ".snug");
  if (recording) allocator.start_recording(file);

  std::size_t i = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    allocator.deallocate(allocator.allocate(size_of(i++)), nullptr);
  }
  state.SetItemsProcessed(2 * state.iterations());
  allocator.stop_recording();
  std::filesystem::remove(file);
}

// Every free is over the threshold, and no hole holds a whole page.
void free_among_stranded_holes(benchmark::State& state) {
  const snug::Allocator allocator("backend:sim,release_threshold:64M");
  std::vector<void*> buffers(2 * static_cast<std::size_t>(state.range(0)));
  for (void*& buffer : buffers) buffer = allocator.allocate(2500 << 10);
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator.deallocate(buffers[i], nullptr);
  for ([[maybe_unused]] const auto iteration : state) {
    allocator.deallocate(allocator.allocate(4096), nullptr);
  }
}

BENCHMARK(free_among_stranded_holes)->Arg(1'000)->Arg(10'000);
BENCHMARK_CAPTURE(allocate_and_free, plain, false)->Arg(1'000)->Arg(1'000'000);
BENCHMARK_CAPTURE(allocate_and_free, recording, true)->Arg(1'000)->Arg(1'000'000);

}  // namespace
