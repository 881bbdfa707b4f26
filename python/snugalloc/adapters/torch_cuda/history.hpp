#pragma once

#include <c10/util/ApproximateClock.h>

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "pools.hpp"

namespace snug::torch_cuda {

using Context = std::shared_ptr<c10::GatheredContext>;

// The heap's events as PyTorch's trace entries, with the call stack of each live buffer.
class History {
 public:
  explicit History(Pools& pools);

  // Gives the events that this thread causes meanwhile its call stack. Gathering that takes the
  // GIL, which must not be done under the heap's lock.
  class Scope {
   public:
    Scope(const History& history, caching::RecordContext level, cudaStream_t stream = nullptr);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    friend History;
    Context context_;
    cudaStream_t stream_;
    const Scope* outer_;
  };

  void configure(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                 caching::RecordContext when, bool clear,
                 std::set<caching::TraceEntry::Action> skipped);
  void add_tracker(caching::AllocatorTraceTracker tracker);
  [[nodiscard]] bool enabled() const { return enabled_; }
  // Whether anybody wants events. `watch` must then come before a device's first allocation.
  [[nodiscard]] bool wanted() const { return wanted_.load(std::memory_order_relaxed); }
  void watch(c10::DeviceIndex device);

  // For an entry that is no event of the heap.
  void add(caching::TraceEntry::Action action, c10::DeviceIndex device, size_t address, size_t size,
           cudaStream_t stream = nullptr, const std::optional<std::string>& metadata = {});
  void annotate(const std::vector<std::pair<std::string, std::string>>& metadata);
  // Before each free, for the call stacks that a recording has left behind.
  void note_free(const void* buffer) {
    if (has_leftovers.load(std::memory_order_relaxed)) forget_leftover(buffer);
  }
  Context context_of(const void* buffer);
  void* stream_of(const void* buffer);  // Null if its allocation was not recorded.
  void copy_to(caching::SnapshotInfo& snapshot);

  // The calling thread's, for its entries.
  static std::vector<std::string>& compile_contexts();
  static std::string& user_metadata();

 private:
  struct Birth {
    Context context;
    void* stream = nullptr;
    bool freed = false;
  };

  void update_watching();
  void forget_leftover(const void* buffer);
  void observe(const snug_event& event);
  static void on_event(void* history, const snug_event* event) noexcept;
  void append(caching::TraceEntry entry, const std::optional<std::string>& metadata = {});

  Pools& pools_;
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> wanted_ = false;
  static inline std::atomic<bool> has_leftovers = false;
  std::atomic<caching::CreateContextFn> gather_ = nullptr;
  std::atomic<caching::RecordContext> when_ = caching::RecordContext::NEVER;

  std::mutex watch_mutex_;  // Taken before the heap's lock.
  std::set<c10::DeviceIndex> watched_;

  std::mutex mutex_;  // Taken after it. Guards what follows.
  size_t most_entries_ = 1;
  std::set<caching::TraceEntry::Action> skipped_;
  std::map<c10::DeviceIndex, std::deque<caching::TraceEntry>> entries_;
  std::deque<Annotation> annotations_;
  std::unordered_map<const void*, Birth> births_;
  std::vector<caching::AllocatorTraceTracker> trackers_;
  c10::ApproximateClockToUnixTimeConverter clock_;
};

}  // namespace snug::torch_cuda
