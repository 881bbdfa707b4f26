#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace snug::bench {

using CudaStreams = std::vector<cudaStream_t>;

// An allocator under test. When it is destroyed, it gives back all its cache.
class Peer {
 public:
  virtual ~Peer() = default;

  // Null if the card is full.
  virtual void* allocate(std::size_t size, cudaStream_t stream) = 0;
  virtual void free(void* pointer, std::size_t size, cudaStream_t stream) = 0;
  // Zero for the allocators that do not tell.
  [[nodiscard]] virtual std::uint64_t driver_calls() const { return 0; }
};

std::unique_ptr<Peer> open_peer(std::string_view name, const CudaStreams& streams);
std::unique_ptr<Peer> open_rmm_pool();

void check(cudaError_t error);
// The default stream, and after it new ones.
CudaStreams make_streams(std::size_t count);

}  // namespace snug::bench
