#include "peers.hpp"

#include <c10/cuda/CUDACachingAllocator.h>

#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "snugalloc/snugalloc.hpp"

namespace snug::bench {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

// The C API, told that the streams live on.
class Snug : public Peer {
 public:
  explicit Snug(const CudaStreams& streams) {
    detail::check(snug_trim(handle(), 0, 0));  // Starts the heap, outside the clock.
    for (cudaStream_t stream : streams) detail::check(snug_attach_stream(handle(), 0, stream));
  }
  ~Snug() override {
    report_on_failure([&] { detail::check(snug_trim(handle(), 0, 0)); });
  }

  void* allocate(std::size_t size, cudaStream_t stream) override {
    void* pointer = nullptr;
    const snug_status status = snug_malloc(handle(), size, 0, stream, &pointer);
    if (status != SNUG_ERROR_OUT_OF_MEMORY) detail::check(status);
    return pointer;
  }
  void free(void* pointer, std::size_t /*size*/, cudaStream_t stream) override {
    detail::check(snug_free(handle(), pointer, stream));
  }
  [[nodiscard]] std::uint64_t driver_calls() const override {
    return allocator_.stats().driver_calls;
  }

 protected:
  [[nodiscard]] snug_allocator* handle() const { return allocator_.get(); }

 private:
  Allocator allocator_;
};

// Frees as the adapters for PyTorch and CuPy do.
class SnugAsAdapter final : public Snug {
 public:
  using Snug::Snug;

  void free(void* pointer, std::size_t /*size*/, cudaStream_t /*stream*/) override {
    detail::check(snug_free_as_allocated(handle(), pointer));
  }
};

// The pluggable pair, which knows nothing about its streams.
class SnugPluggable final : public Snug {
 public:
  SnugPluggable() : Snug({}) {}

  void* allocate(std::size_t size, cudaStream_t stream) override {
    try {
      return snug_torch_malloc(size, 0, stream);
    } catch (const std::runtime_error& error) {
      if (!std::string_view(error.what()).starts_with("CUDA out of memory")) throw;
      return nullptr;
    }
  }
  void free(void* pointer, std::size_t size, cudaStream_t stream) override {
    snug_torch_free(pointer, size, 0, stream);
  }
};

// PYTORCH_CUDA_ALLOC_CONF chooses between native and expandable segments.
class Torch final : public Peer {
 public:
  Torch() { caching::init(1); }
  ~Torch() override {
    report_on_failure([] { caching::emptyCache(); });
  }

  void* allocate(std::size_t size, cudaStream_t stream) override {
    try {
      return caching::raw_alloc_with_stream(size, stream);
    } catch (const c10::OutOfMemoryError&) {
      return nullptr;
    }
  }
  void free(void* pointer, std::size_t /*size*/, cudaStream_t /*stream*/) override {
    caching::raw_delete(pointer);
  }
};

class Async final : public Peer {
 public:
  Async() {
    std::uint64_t threshold = unlimited;
    check(cudaDeviceGetDefaultMemPool(&pool_, 0));
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold));
  }
  ~Async() override {
    report_on_failure([&] { check(cudaMemPoolTrimTo(pool_, 0)); });
  }

  void* allocate(std::size_t size, cudaStream_t stream) override {
    void* pointer = nullptr;
    const cudaError_t error = cudaMallocAsync(&pointer, size, stream);
    if (error == cudaErrorMemoryAllocation) return nullptr;
    check(error);
    return pointer;
  }
  void free(void* pointer, std::size_t /*size*/, cudaStream_t stream) override {
    check(cudaFreeAsync(pointer, stream));
  }

 private:
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

std::unique_ptr<Peer> open_peer(std::string_view name, const CudaStreams& streams) {
  if (name == "snugalloc") return std::make_unique<Snug>(streams);
  if (name == "adapter") return std::make_unique<SnugAsAdapter>(streams);
  if (name == "pluggable") return std::make_unique<SnugPluggable>();
  if (name == "native" || name == "expandable") return std::make_unique<Torch>();
  if (name == "async") return std::make_unique<Async>();
#ifdef SNUG_HAS_RMM
  if (name == "rmm") return open_rmm_pool();
#endif
  fail(Cause::invalid_argument,
       "this build has no allocator '{}'; for rmm, run `scripts/setup vendors` and build again",
       name);
}

void check(cudaError_t error) {
  if (error != cudaSuccess) fail(Cause::driver, "{}", cudaGetErrorString(error));
}

CudaStreams make_streams(std::size_t count) {
  check(cudaSetDevice(0));
  CudaStreams streams(count);
  for (cudaStream_t& stream : std::span(streams).subspan(1)) {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }
  return streams;
}

}  // namespace snug::bench
