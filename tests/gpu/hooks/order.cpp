// When freed memory may be used again, and what a free waits for.
#include <future>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t buffer_size = 24 * mib;

// The free is pending when this returns.
void leave_pending(const Patterns& patterns, cudaStream_t stream, std::size_t size = buffer_size) {
  char* buffer = allocate_on(stream, size);
  patterns.use_slowly(buffer, size, 1, stream);
  must(cudaFreeAsync(buffer, stream));
}

// Overwrites that memory, if it is handed out too early.
void intrude(const Patterns& patterns, cudaStream_t stream, std::size_t size = buffer_size) {
  char* buffer = allocate_on(stream, size);
  patterns.use(buffer, size, 2, stream);
  must(cudaFreeAsync(buffer, stream));
}

template <typename Work>
void on_new_thread(const Work& work) {
  std::async(std::launch::async, work).get();
}

void across_streams() {
  const Patterns patterns;
  cudaStream_t first = make_stream();
  cudaStream_t second = make_stream();
  for (const std::size_t size : {std::size_t{4096}, buffer_size}) {
    leave_pending(patterns, first, size);
    intrude(patterns, second, size);
    intrude(patterns, nullptr, size);
    intrude(patterns, first, size);
    claim("pending_free_of_" + std::to_string(size), patterns.were_intact());
  }

  char* handed_over = allocate_on(first, buffer_size);
  order_after(first, second);
  patterns.use_slowly(handed_over, buffer_size, 3, second);
  must(cudaFreeAsync(handed_over, second));
  intrude(patterns, first);
  claim("freed_on_another_stream", patterns.were_intact());

  leave_pending(patterns, first);
  char* plain = allocate_plain(buffer_size);
  patterns.use(plain, buffer_size, 4, second);
  claim("plain_memory_is_good_on_any_stream", patterns.were_intact());
  must(cudaFree(plain));
}

// Buffers of many sizes, each of which lives through the next one's use.
void churn(const Patterns& patterns, std::uint32_t thread) {
  cudaStream_t stream = make_stream();
  char* last = nullptr;
  std::size_t last_size = 0;
  for (std::uint32_t seed = thread * 1000; seed < (thread * 1000) + 200; ++seed) {
    const std::size_t size = std::size_t{768} << (seed * 7 % 14);
    char* buffer = allocate_on(stream, size);
    must(fill(buffer, size, seed, stream));
    patterns.verify(last, last_size, seed - 1, stream);
    if (last != nullptr) must(cudaFreeAsync(last, stream));
    last = buffer;
    last_size = size;
  }
  must(cudaFreeAsync(last, stream));
}

void across_threads() {
  const Patterns patterns;
  std::vector<std::future<void>> threads;
  threads.reserve(4);
  for (std::uint32_t i = 0; i < 4; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] { churn(patterns, i); }));
  }
  for (auto& thread : threads) thread.get();
  claim("threads_side_by_side", patterns.were_intact());

  cudaStream_t stream = make_stream();
  char* buffer = allocate_on(stream, buffer_size);
  patterns.use_slowly(buffer, buffer_size, 3, stream);
  on_new_thread([&] { must(cudaFreeAsync(buffer, stream)); });
  intrude(patterns, make_stream());
  claim("freed_by_a_thread_with_no_other_call", patterns.were_intact());
}

// Driver 580, without the hooks, can hang when a thread ends with a free pending on its own stream.
template <typename Work>
void on_thread_that_waits(const Work& work) {
  on_new_thread([&] {
    work();
    must(cudaStreamSynchronize(cudaStreamPerThread));
  });
}

void per_thread_streams() {
  const Patterns patterns;
  leave_pending(patterns, cudaStreamPerThread);
  on_thread_that_waits([&] { intrude(patterns, cudaStreamPerThread); });
  claim("one_handle_is_two_streams", patterns.were_intact());

  // As in a program that is compiled with `--default-stream per-thread`.
  constexpr unsigned flags = cudaEnablePerThreadDefaultStream;
  const auto allocate = driver_function<decltype(&cuMemAllocAsync)>("cuMemAllocAsync", flags);
  const auto release = driver_function<decltype(&cuMemFreeAsync)>("cuMemFreeAsync", flags);
  const auto use_null_stream = [&](std::uint32_t seed) {
    must(cudaSetDevice(0));
    CUdeviceptr buffer = 0;
    must(allocate(&buffer, buffer_size, nullptr));
    patterns.use_slowly(pointer_to(buffer), buffer_size, seed, cudaStreamPerThread);
    must(release(buffer, nullptr));
  };
  use_null_stream(3);
  on_thread_that_waits([&] { use_null_stream(4); });
  claim("null_is_the_threads_own_stream", patterns.were_intact());
}

void destroyed_streams() {
  const Patterns patterns;
  for (int i = 0; i < 3; ++i) {
    cudaStream_t brief = make_stream();
    leave_pending(patterns, brief);
    must(cudaStreamDestroy(brief));
    cudaStream_t next = make_stream();  // It may well have the same handle.
    intrude(patterns, next);
    must(cudaStreamDestroy(next));
  }
  claim("destroyed_with_a_free_pending", patterns.were_intact());

  cudaStream_t brief = make_stream();
  char* survivor = allocate_on(brief, buffer_size);
  must(fill(survivor, buffer_size, 3, brief));
  must(cudaStreamSynchronize(brief));
  must(cudaStreamDestroy(brief));
  cudaStream_t heir = make_stream();
  intrude(patterns, heir);
  patterns.verify(survivor, buffer_size, 3, heir);
  outcome("free_after_its_stream_is_gone", cudaFreeAsync(survivor, heir));
  claim("buffer_outlives_its_stream", patterns.were_intact());
}

void frees() {
  const Patterns patterns;
  cudaStream_t busy = make_stream();
  cudaStream_t other = make_stream();
  char* plain = allocate_plain(buffer_size);
  patterns.use_slowly(plain, buffer_size, 1, busy);
  must(cudaFree(plain));
  claim("plain_free_waits_for_a_kernel", cudaStreamQuery(busy) == cudaSuccess);
  patterns.use_new_buffers(buffer_size, 2, other);
  claim("plain_free_under_a_kernel", patterns.were_intact());

  char* ordered = allocate_on(busy, buffer_size);
  patterns.use(ordered, buffer_size, 4, busy);
  must(cudaStreamSynchronize(busy));
  outcome("plain_free_of_ordered_memory", cudaFree(ordered));
  note("used_afterwards", attribute_of(default_pool(), cudaMemPoolAttrUsedMemCurrent));

  plain = allocate_plain(buffer_size);
  patterns.use_slowly(plain, buffer_size, 5, busy);
  outcome("ordered_free_of_plain_memory", cudaFreeAsync(plain, busy));
  patterns.use_new_buffers(buffer_size, 6, other);
  claim("mixed_frees", patterns.were_intact());
}

}  // namespace

Cases order_cases() {
  return {{"across_streams", across_streams},
          {"across_threads", across_threads},
          {"per_thread_streams", per_thread_streams},
          {"destroyed_streams", destroyed_streams},
          {"frees", frees}};
}

}  // namespace snug::gpu
