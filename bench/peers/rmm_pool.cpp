#include <rmm/error.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "peers.hpp"

namespace snug::bench {
namespace {

// Starts empty.
class RmmPool final : public Peer {
 public:
  void* allocate(std::size_t size, cudaStream_t stream) override {
    try {
      return pool_.allocate(stream, size, alignment);
    } catch (const rmm::out_of_memory&) {
      return nullptr;
    }
  }
  void free(void* pointer, std::size_t size, cudaStream_t stream) override {
    pool_.deallocate(stream, pointer, size, alignment);
  }

 private:
  static constexpr std::size_t alignment = rmm::CUDA_ALLOCATION_ALIGNMENT;

  rmm::mr::pool_memory_resource pool_{rmm::mr::cuda_memory_resource(), 0};
};

}  // namespace

std::unique_ptr<Peer> open_rmm_pool() {
  return std::make_unique<RmmPool>();
}

}  // namespace snug::bench
