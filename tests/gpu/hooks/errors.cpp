// Calls that are refused, and odd ones that are not.
#include <limits>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

template <typename Allocate, typename Free>
void misuse(const std::string& kind, const Allocate& allocate, const Free& release) {
  int on_host = 0;
  void* buffer = &on_host;
  outcome(kind + ".null_result", allocate(nullptr, mib));
  outcome(kind + ".zero_size", allocate(&buffer, 0));
  count(kind + ".zero_size_gives_null", buffer == nullptr ? 1 : 0);
  outcome(kind + ".huge_size", allocate(&buffer, std::size_t{1} << 50));
  outcome(kind + ".largest_size", allocate(&buffer, std::numeric_limits<std::size_t>::max()));
  outcome(kind + ".free_null", release(nullptr));
  outcome(kind + ".free_host_pointer", release(&on_host));

  void* neighbour = nullptr;
  outcome(kind + ".allocate", allocate(&buffer, 4096));
  must(allocate(&neighbour, 4096));
  outcome(kind + ".free_interior", release(static_cast<char*>(buffer) + 1024));
  outcome(kind + ".free", release(buffer));
  must(cudaDeviceSynchronize());
  outcome(kind + ".free_again", release(buffer));
  outcome(kind + ".neighbour_is_live", cudaMemset(neighbour, 1, 4096));
  must(cudaDeviceSynchronize());
  outcome(kind + ".free_neighbour", release(neighbour));
}

void plain_errors() {
  const Patterns patterns;
  misuse("runtime", cudaMalloc, cudaFree);

  // The runtime answers some of those itself.
  const auto allocate = SNUG_DRIVER(cuMemAlloc);
  CUdeviceptr address = 0;
  outcome("driver.null_result", allocate(nullptr, mib));
  outcome("driver.zero_size", allocate(&address, 0));
  outcome("driver.huge_size", allocate(&address, std::size_t{1} << 50));
  outcome("driver.free_null", SNUG_DRIVER(cuMemFree)(0));

  const auto allocate_rows = SNUG_DRIVER(cuMemAllocPitch);
  std::size_t pitch = 0;
  outcome("pitched.odd_element", allocate_rows(&address, &pitch, 100, 10, 3));
  outcome("pitched.no_width", allocate_rows(&address, &pitch, 0, 10, 4));
  outcome("pitched.no_height", allocate_rows(&address, &pitch, 100, 0, 4));
  outcome("pitched.huge", allocate_rows(&address, &pitch, mib, gib, 4));

  char* buffer = allocate_plain(mib);
  patterns.use(buffer, mib, 1, nullptr);
  claim("works_afterwards", patterns.were_intact());
}

void ordered_errors() {
  const Patterns patterns;
  cudaStream_t stream = make_stream();
  misuse(
      "runtime",
      [&](void** buffer, std::size_t size) { return cudaMallocAsync(buffer, size, stream); },
      [&](void* buffer) { return cudaFreeAsync(buffer, stream); });

  const auto allocate = SNUG_DRIVER(cuMemAllocAsync);
  CUdeviceptr address = 0;
  outcome("driver.zero_size", allocate(&address, 0, stream));
  outcome("driver.huge_size", allocate(&address, std::size_t{1} << 50, stream));
  outcome("driver.free_null", SNUG_DRIVER(cuMemFreeAsync)(0, stream));

  char* buffer = allocate_on(stream, mib);
  patterns.use(buffer, mib, 1, stream);
  claim("works_afterwards", patterns.were_intact());
}

}  // namespace

Cases error_cases() {
  return {{"plain_errors", plain_errors}, {"ordered_errors", ordered_errors}};
}

}  // namespace snug::gpu
