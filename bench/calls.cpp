// The hit path through the C API, on the host backend, against the number of live buffers.
#include <benchmark/benchmark.h>

#include <vector>

#include "snugalloc/snugalloc.hpp"

namespace {

void allocate_and_free(benchmark::State& state) {
  const snug::Allocator allocator("backend:host");
  const auto size_of = [](std::size_t i) { return 512 * (1 + (i % 7)); };
  std::vector<void*> buffers(2 * static_cast<std::size_t>(state.range(0)));
  for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i] = allocator.allocate(size_of(i));
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator.deallocate(buffers[i], nullptr);

  std::size_t i = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    allocator.deallocate(allocator.allocate(size_of(i++)), nullptr);
  }
  state.SetItemsProcessed(2 * state.iterations());
}

BENCHMARK(allocate_and_free)->Arg(1'000)->Arg(1'000'000);

}  // namespace
