// Makes LIVE small buffers with a free block between each two, then CALLS calls that hit. Prints
// the host memory that each block takes. scaling.py counts the instructions.
#include <malloc.h>

#include <cstdio>
#include <string>
#include <vector>

#include "snugalloc/snugalloc.hpp"

namespace {

std::size_t host_bytes() {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

void measure(std::size_t live, std::size_t calls) {
  const snug::Allocator allocator("backend:sim");
  const auto size_of = [](std::size_t i) { return 512 * (1 + (i % 7)); };
  allocator.deallocate(allocator.allocate(1), nullptr);
  std::vector<void*> buffers(2 * live);
  const std::size_t before = host_bytes();
  for (std::size_t i = 0; i < live; ++i) buffers[i] = allocator.allocate(size_of(i));
  std::printf("%.1f\n", static_cast<double>(host_bytes() - before) / static_cast<double>(live));

  for (std::size_t i = live; i < buffers.size(); ++i) buffers[i] = allocator.allocate(size_of(i));
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator.deallocate(buffers[i], nullptr);
  constexpr std::size_t stride = 7919;
  for (std::size_t i = 0; i < calls / 2; ++i) {
    const std::size_t slot = 1 + (2 * (i * stride % live));
    allocator.deallocate(buffers[slot], nullptr);
    buffers[slot] = allocator.allocate(size_of(slot));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("usage: snug_bench_scaling LIVE CALLS");
    measure(std::stoul(argv[1]), std::stoul(argv[2]));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
