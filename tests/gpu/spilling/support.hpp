#pragma once

#include <snugalloc/snugalloc.h>

#include <atomic>
#include <memory>

#include "gpu/hooks/support.hpp"
#include "gpu/spilling/pass.hpp"

namespace snug::gpu {

// These need `snugalloc run --spill`, and a hard limit.
Cases stress_cases();
Cases limit_cases();
// These need the hooks to be off.
Cases cases_without_hooks();

inline void require(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("not true: " + claim);
}

inline void succeed(snug_status status) {
  if (status != SNUG_OK) throw std::runtime_error(snug_last_error());
}

inline snug_stats stats_of(snug_allocator* allocator) {
  snug_stats stats{};
  stats.struct_size = sizeof(stats);
  succeed(snug_get_stats(allocator, 0, &stats));
  return stats;
}

// Also after a failure.
inline void print_stats(snug_allocator* allocator) {
  snug_stats stats{};
  stats.struct_size = sizeof(stats);
  if (snug_get_stats(allocator, 0, &stats) != SNUG_OK) return;
  count("live_peak", stats.all.live.peak);
  count("held_peak", stats.all.held.peak);
  count("spilled_peak", stats.spilled.peak);
  count("moves", stats.moves);
  count("moved_in_bytes", stats.moved_in_bytes);
  count("moved_out_bytes", stats.moved_out_bytes);
  count("moves_timed_out", stats.moves_timed_out);
}

// The heap that serves this program's cudaMalloc.
struct HookedHeap {
  HookedHeap() {
    char* probe = allocate_plain(mib);
    succeed(snug_default_allocator(&allocator));
    require(stats().all.live.current >= mib,
            "the hooks serve cudaMalloc, from the libsnugalloc that this program has loaded");
    must(cudaFree(probe));
    snug_heap_info info{};
    info.struct_size = sizeof(info);
    succeed(snug_get_heap_info(allocator, 0, &info));
    limit = info.hard_limit;
    require(limit >= 256 * mib && limit <= 8 * gib, "hard_limit is from 256 MiB to 8 GiB");
  }

  HookedHeap(const HookedHeap&) = delete;
  HookedHeap& operator=(const HookedHeap&) = delete;
  ~HookedHeap() { print_stats(allocator); }

  [[nodiscard]] snug_stats stats() const { return stats_of(allocator); }

  snug_allocator* allocator = nullptr;
  std::size_t limit = 0;
};

// Kernels reach it at the same address. It is never freed, since that would wait for the device.
template <typename T>
T* mapped_on_host(std::size_t count = 1) {
  void* memory = nullptr;
  must(cudaHostAlloc(&memory, count * sizeof(T), cudaHostAllocMapped));
  std::uninitialized_value_construct_n(static_cast<T*>(memory), count);
  return static_cast<T*>(memory);
}

// A buffer, and the seed that it will hold once the queued work is done.
struct Patterned {
  Patterned() = default;
  Patterned(void* memory, std::size_t size)
      : words(static_cast<Word*>(memory)), count(size / sizeof(Word)) {
    static std::atomic<Word> made = 0;
    seed = ++made * 0x9e3779b1U;
  }

  [[nodiscard]] std::size_t size() const { return count * sizeof(Word); }
  [[nodiscard]] Word at(std::size_t index) const {
    return seed + (static_cast<Word>(index) * pattern_stride);
  }

  Word* words = nullptr;
  std::size_t count = 0;
  Word seed = 0;
};

class Checker {
 public:
  Checker() : findings_(mapped_on_host<Findings>()) {
    run({}, nullptr);
    must(cudaDeviceSynchronize());
  }

  void run(Pass pass, cudaStream_t stream) const {
    pass.findings = findings_;
    must(launch(pass, stream));
  }

  // With `words_at`, the buffer's address is no argument of the kernel.
  void fill(Patterned& buffer, cudaStream_t stream, Word* const* words_at = nullptr) const {
    Pass pass = next_pass(buffer, words_at);
    pass.verify = false;
    run(pass, stream);
  }

  // Verifies every word, and changes it.
  void rewrite(Patterned& buffer, cudaStream_t stream, Word* const* words_at = nullptr) const {
    run(next_pass(buffer, words_at), stream);
  }

  // So far. It waits for nothing.
  void require_no_findings() const {
    const volatile Findings& found = *findings_;
    const unsigned long long wrong = found.wrong_words;
    require(wrong == 0, "no word is wrong, for " + std::to_string(wrong) + " are");
    require(found.gave_up == 0, "no kernel waited for the host in vain");
  }

  void require_whole(std::vector<Patterned>& buffers, cudaStream_t stream) const {
    for (Patterned& buffer : buffers) rewrite(buffer, stream);
    must(cudaStreamSynchronize(stream));
    require_no_findings();
  }

 private:
  static Pass next_pass(Patterned& buffer, Word* const* words_at) {
    return {.words = words_at == nullptr ? buffer.words : nullptr,
            .words_at = words_at,
            .count = buffer.count,
            .seed = buffer.seed++};
  }

  Findings* findings_;
};

// Gives a waiting kernel its address, or takes that back.
inline void post(Word*& mailbox, Word* words) {
  std::atomic_ref(mailbox).store(words);
}

}  // namespace snug::gpu
