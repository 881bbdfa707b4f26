// Cases that need the GPU to themselves.
#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

std::size_t free_memory() {
  std::size_t available = 0;
  std::size_t total = 0;
  must(cudaDeviceSynchronize());
  must(cudaMemGetInfo(&available, &total));
  return available;
}

void memory_info() {
  const Patterns patterns;
  patterns.use_new_buffers(mib, 1, nullptr);
  const std::size_t at_first = free_memory();
  const auto expect_taken = [&](const std::string& key, std::size_t size) {
    constexpr std::size_t slack = 128 * mib;
    const std::size_t found = free_memory() + size;
    claim(key, found < at_first + slack && at_first < found + slack);
    note(key + ", free MiB", (found - size) / mib);
  };
  for (const std::string turn : {"first", "second"}) {
    char* ordered = allocate_on(nullptr, gib);
    expect_taken(turn + ".falls_by_an_ordered_buffer", gib);
    char* plain = allocate_plain(gib / 2);
    expect_taken(turn + ".falls_by_a_plain_buffer", gib + (gib / 2));
    must(cudaFreeAsync(ordered, nullptr));
    expect_taken(turn + ".recovers_the_ordered_buffer", gib / 2);
    must(cudaFree(plain));
    expect_taken(turn + ".recovers_the_plain_buffer", 0);
  }
}

bool fits_plain(std::size_t gibs) {
  void* buffer = nullptr;
  return cudaMalloc(&buffer, gibs * gib) == cudaSuccess && cudaFree(buffer) == cudaSuccess;
}

bool fits_arrays(std::size_t gibs) {
  const auto format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
  std::vector<cudaArray_t> arrays;
  cudaArray_t array = nullptr;
  while (arrays.size() < gibs && cudaMallocArray(&array, &format, 16384, 16384, 0) == cudaSuccess) {
    arrays.push_back(array);
  }
  for (cudaArray_t each : arrays) must(cudaFreeArray(each));
  return arrays.size() == gibs;
}

bool fits_page(std::size_t gibs) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle page = 0;
  return SNUG_DRIVER(cuMemCreate)(&page, gibs * gib, &properties, 0) == CUDA_SUCCESS &&
         SNUG_DRIVER(cuMemRelease)(page) == CUDA_SUCCESS;
}

void making_way() {
  const Patterns patterns;
  cudaStream_t stream = make_stream();
  char* kept = allocate_on(stream, mib);
  must(fill(kept, mib, 1, stream));
  const std::size_t gibs = (free_memory() * 6 / 10 / gib) + 1;
  const auto after_a_free = [&](const std::string& key, bool (*fits)(std::size_t)) {
    must(cudaFreeAsync(allocate_on(stream, gibs * gib), stream));
    must(cudaStreamSynchronize(stream));
    claim(key, fits(gibs));
    outcome(key + ".error_left", cudaPeekAtLastError());
  };
  after_a_free("plain_buffer_fits", fits_plain);
  after_a_free("arrays_fit", fits_arrays);
  after_a_free("page_fits", fits_page);
  patterns.verify(kept, mib, 1, stream);
  claim("live_buffer_stays", patterns.were_intact());
}

}  // namespace

Cases card_cases() {
  return {{"memory_info", memory_info}, {"making_way", making_way}};
}

}  // namespace snug::gpu
