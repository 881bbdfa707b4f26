// Spilling through the C API alone. Without the hooks, the driver says where each page lies.
#include <span>

#include "gpu/spilling/support.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t own_limit = 512 * mib;
constexpr std::size_t own_size = 64 * mib;

std::size_t bytes_on_host(std::span<const Patterned> buffers) {
  constexpr std::size_t page = 2 * mib;
  std::size_t bytes = 0;
  for (const Patterned& buffer : buffers) {
    for (std::size_t i = 0; i < buffer.count; i += page / sizeof(Word)) {
      cudaPointerAttributes attributes{};
      must(cudaPointerGetAttributes(&attributes, buffer.words + i));
      if (attributes.type != cudaMemoryTypeDevice) bytes += page;
    }
  }
  return bytes;
}

// Eight of its buffers fill its device memory.
class OwnHeap {
 public:
  OwnHeap() { succeed(snug_create("backend:cuda,hard_limit:512MiB,spill:2GiB", &allocator_)); }
  OwnHeap(const OwnHeap&) = delete;
  OwnHeap& operator=(const OwnHeap&) = delete;
  ~OwnHeap() {
    print_stats(allocator_);
    snug_destroy(allocator_);
  }

  [[nodiscard]] snug_stats stats() const { return stats_of(allocator_); }

  [[nodiscard]] snug_pool create_pool(std::uint64_t flags) const {
    snug_pool_options options{};
    options.struct_size = sizeof(options);
    options.flags = flags;
    snug_pool pool = 0;
    succeed(snug_create_pool(allocator_, &options, &pool));
    return pool;
  }

  snug_status try_to_add(snug_pool pool, std::size_t size) {
    snug_malloc_options options{};
    options.struct_size = sizeof(options);
    options.stream = stream_;
    options.pool = pool;
    void* memory = nullptr;
    const snug_status status = snug_malloc_with(allocator_, size, &options, &memory);
    if (status == SNUG_OK) checker_.fill(buffers_.emplace_back(memory, size), stream_);
    return status;
  }

  void add(std::size_t number, snug_pool pool = 0) {
    for (std::size_t i = 0; i < number; ++i) succeed(try_to_add(pool, own_size));
  }

  // By the order of their allocation.
  [[nodiscard]] std::span<const Patterned> buffers(std::size_t first, std::size_t number) const {
    return std::span(buffers_).subspan(first, number);
  }

  // With work queued on every buffer, and by pointers into their middles.
  void make_resident(std::span<const Patterned> wanted) {
    for (Patterned& buffer : buffers_) checker_.rewrite(buffer, stream_);
    std::vector<const void*> pointers;
    for (const Patterned& buffer : wanted) pointers.push_back(buffer.words + (buffer.count / 2));
    succeed(snug_make_resident(allocator_, 0, pointers.data(), pointers.size()));
    require_whole();
  }

  void require_whole() {
    checker_.require_whole(buffers_, stream_);
    require(stats().all.held.peak <= own_limit, "device memory stays within the hard limit");
  }

  void free_all() {
    for (const Patterned& buffer : buffers_) succeed(snug_free(allocator_, buffer.words, stream_));
    buffers_.clear();
    succeed(snug_trim(allocator_, 0, 0));
    require(stats().spilled.current == 0, "a trim leaves nothing spilled");
  }

 private:
  Checker checker_;
  cudaStream_t stream_ = make_stream();
  snug_allocator* allocator_ = nullptr;
  std::vector<Patterned> buffers_;
};

void overflow() {
  OwnHeap heap;
  heap.add(6);
  require(heap.stats().spilled.peak == 0, "what fits does not spill");
  heap.add(6);
  require(heap.stats().spilled.current >= 4 * own_size, "what does not fit spills");
  require(bytes_on_host(heap.buffers(6, 6)) >= 4 * own_size, "the driver sees those host pages");
  succeed(heap.try_to_add(0, own_limit + own_size));
  heap.require_whole();
  require(heap.stats().moves == 0, "nothing moves unasked");
  require(heap.try_to_add(0, 2 * gib) == SNUG_ERROR_OUT_OF_MEMORY, "the host's limit holds");
  heap.require_whole();
  heap.free_all();
}

void make_resident() {
  OwnHeap heap;
  heap.add(14);
  require(bytes_on_host(heap.buffers(10, 4)) > 0, "the last buffers start on the host");
  for (const std::size_t first : {10U, 0U, 5U}) {
    heap.make_resident(heap.buffers(first, 4));
    require(bytes_on_host(heap.buffers(first, 4)) == 0, "the named buffers are on the device");
  }
  const snug_stats moved = heap.stats();
  require(moved.moves > 0 && moved.moved_in_bytes >= 4 * own_size && moved.moved_out_bytes > 0,
          "the statistics count the moves");

  heap.make_resident(heap.buffers(0, 14));
  require(bytes_on_host(heap.buffers(0, 6)) == 0, "of more than fit, the first are on the device");
  heap.free_all();
}

void stay_on_device() {
  OwnHeap heap;
  const snug_pool pool = heap.create_pool(SNUG_STAY_ON_DEVICE);
  heap.add(2, pool);
  heap.add(12);
  for (const std::size_t first : {6U, 2U}) {
    heap.make_resident(heap.buffers(first, 8));
    require(bytes_on_host(heap.buffers(0, 2)) == 0, "the pool makes no way for other buffers");
  }
  require(heap.stats().moved_out_bytes > 0, "other buffers made way");

  const snug_status status = heap.try_to_add(pool, own_size);
  fact("a request of the pool on a full device", status == SNUG_OK ? "served" : "refused");
  require(status == SNUG_OK ? bytes_on_host(heap.buffers(14, 1)) == 0
                            : status == SNUG_ERROR_OUT_OF_MEMORY,
          "the pool gets device memory or none");
  require(heap.try_to_add(pool, own_limit) == SNUG_ERROR_OUT_OF_MEMORY,
          "the pool cannot outgrow the device");
  heap.require_whole();
  heap.free_all();
}

void spill_first() {
  OwnHeap heap;
  // Between others, so that it is neither the oldest nor the newest on the device.
  heap.add(2);
  heap.add(3, heap.create_pool(SNUG_SPILL_FIRST));
  heap.add(7);
  const std::size_t others = bytes_on_host(heap.buffers(5, 6));
  heap.make_resident(heap.buffers(11, 1));
  require(bytes_on_host(heap.buffers(11, 1)) == 0, "the named buffer is on the device");
  require(bytes_on_host(heap.buffers(2, 3)) > 0, "the pool made way");
  require(bytes_on_host(heap.buffers(0, 2)) == 0 && bytes_on_host(heap.buffers(5, 6)) <= others,
          "no other buffer made way");
  heap.free_all();
}

}  // namespace

Cases cases_without_hooks() {
  return {{"overflow", overflow},
          {"make_resident", make_resident},
          {"stay_on_device", stay_on_device},
          {"spill_first", spill_first}};
}

}  // namespace snug::gpu
