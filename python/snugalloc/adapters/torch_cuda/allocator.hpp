#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "history.hpp"
#include "limits.hpp"
#include "uncached.hpp"

namespace snug::torch_cuda {

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's.

// PyTorch's CUDA allocator. There is one, and it is never destroyed.
class Allocator final : public caching::CUDAAllocator {
 public:
  static Allocator& get();
  Pools& pools() { return pools_; }
  void take_the_place_of(CUDAAllocator& theirs) { replaced_name_ = theirs.name(); }

  // ---- Buffers: allocator.cpp and sharing.cpp ----
  std::string name() override;
  void init(int device_count) override;
  bool initialized() override { return initialized_; }
  c10::DataPtr allocate(size_t size) override;
  void* raw_alloc(size_t size) override;
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override;
  void raw_delete(void* pointer) override {
    Uncached::has(pointer) ? Uncached::free(pointer) : free(pointer);
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return uncached_.applies() ? &Uncached::free : &free;
  }
  using CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) override;
  void* getBaseAllocation(void* pointer, size_t* size) override;
  void emptyCache(PoolId pool) override;
  void copy_data(void* to, const void* from, size_t size) const override;
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          cudaStream_t stream, bool peers) override;
  void enablePeerAccess(c10::DeviceIndex device, c10::DeviceIndex peer) override;
  caching::ShareableHandle shareIpcHandle(void* pointer) override;
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override;
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override;

  // ---- Limits ----
  double getMemoryFraction(c10::DeviceIndex device) override { return limits_.fraction(device); }
  void setMemoryFraction(double fraction, c10::DeviceIndex device) override {
    limits_.set_fraction(device, fraction);
  }
  void enable(bool on) override { uncached_.set_caching(on); }
  [[nodiscard]] bool isEnabled() const override { return uncached_.caching(); }

  // ---- Pools, and checkpoints.cpp ----
  void releasePool(c10::DeviceIndex device, PoolId id) override { pools_.release(device, id); }
  int getPoolUseCount(c10::DeviceIndex device, PoolId id) override {
    return pools_.use_count(device, id);
  }
  void beginAllocateToPool(c10::DeviceIndex device, PoolId id, Pools::Filter filter) override {
    pools_.begin(device, id, std::move(filter));
  }
  void endAllocateToPool(c10::DeviceIndex device, PoolId id) override { pools_.end(device, id); }
  bool checkPoolLiveAllocations(c10::DeviceIndex device, PoolId id,
                                const std::unordered_set<void*>& expected) override;
  std::shared_ptr<caching::AllocatorState> getCheckpointState(c10::DeviceIndex device,
                                                              PoolId id) override;
  caching::CheckpointDelta setCheckpointPoolState(
      c10::DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override;

  // ---- Figures: figures.cpp ----
  caching::DeviceStats getDeviceStats(c10::DeviceIndex device) override;
  void resetAccumulatedStats(c10::DeviceIndex device) override;
  void resetPeakStats(c10::DeviceIndex device) override;
  void cacheInfo(c10::DeviceIndex device, size_t* largest) override;
  // Whether this thread's snapshots leave mapped pages out. NCCL registers what a snapshot shows.
  static inline thread_local bool hides_pages = false;

  // ---- History ----
  bool isHistoryEnabled() override { return history_.enabled(); }
  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
    history_.add_tracker(std::move(tracker));
  }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& pairs) override {
    history_.annotate(pairs);
  }
  void pushCompileContext(std::string& context) override {
    History::compile_contexts().push_back(context);
  }
  void popCompileContext() override {
    if (!History::compile_contexts().empty()) History::compile_contexts().pop_back();
  }

  // ---- What differs between releases ----
#if SNUG_TORCH_SINCE(10)
  void setNoSplit(c10::DeviceIndex device, PoolId id) override {
    pools_.forbid_splitting(device, id);
  }
  // No memory is one stream's.
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(
      c10::DeviceIndex /*device*/) override {
    return {};
  }
  void setUserMetadata(const std::string& text) override { History::user_metadata() = text; }
  std::string getUserMetadata() override { return History::user_metadata(); }
#endif
#if SNUG_TORCH_SINCE(11)
  void createOrIncrefPool(c10::DeviceIndex device, PoolId id,
                          std::shared_ptr<CUDAAllocator> source) override {
    pools_.retain(device, id, std::move(source));
  }
  void setUseOnOOM(c10::DeviceIndex device, PoolId id, bool use) override {
    pools_.set_lending(device, id, use);
  }
  caching::SnapshotInfo snapshot(PoolId pool, bool with_traces) override {
    return take_snapshot(pool, with_traces);
  }
  void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                     caching::RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override {
    std::set<caching::TraceEntry::Action> actions;
    for (const std::string& name : skipped)
      actions.insert(c10::CachingDeviceAllocator::parseTraceEntryAction(name));
    history_.configure(enabled, gather, most_entries, when, clear, std::move(actions));
  }
#else
  // It does not own the source, which torch.py keeps alive.
  void createOrIncrefPool(c10::DeviceIndex device, PoolId id, CUDAAllocator* source) override {
    pools_.retain(device, id, {std::shared_ptr<void>(), source});
  }
  void setUseOnOOM(c10::DeviceIndex device, PoolId id) override {
    pools_.set_lending(device, id, true);
  }
  caching::SnapshotInfo snapshot(PoolId pool) override {
    return take_snapshot(pool, /*with_traces=*/true);
  }
  void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                     caching::RecordContext when, bool clear) override {
    history_.configure(enabled, gather, most_entries, when, clear, {});
  }
#endif
#if SNUG_TORCH_SINCE(12)
  Context getContextForPointer(const void* pointer) override {
    return history_.context_of(buffer_around(pointer).base);
  }
  // No request is turned down before it is tried.
  void attachOomRejectionObserver(caching::OomRejectionObserver /*observer*/) override {}
#endif
#if SNUG_TORCH_SINCE(13)
  void markCaptureBegin(c10::DeviceIndex /*device*/) override { pools_.note_capture_has_begun(); }
#endif
#if SNUG_TORCH_SINCE(14)
  bool supportsUserMetadata() override { return true; }
  void annotateMemory(const void* pointer, const std::string& text) override;
#endif

 private:
  Allocator() = default;

  static void free(void* pointer) noexcept;
  void* allocate_on(c10::DeviceIndex device, cudaStream_t stream, size_t size);
  void* allocate_workspace(c10::DeviceIndex device, cudaStream_t stream, size_t size);
  void* allocate_with(size_t size, const snug_malloc_options& options);
  caching::SnapshotInfo take_snapshot(PoolId pool, bool with_traces);
  void* borrow_or_fail(size_t size, snug_malloc_options options);
  [[noreturn]] void out_of_memory(size_t size, const snug_malloc_options& options,
                                  const std::string& reason);

  std::atomic<bool> initialized_ = false;
  Pools pools_;
  History history_{pools_};
  Limits limits_;
  Uncached uncached_;
  std::string replaced_name_;
  std::mutex observers_mutex_;
  std::vector<caching::OutOfMemoryObserver> out_of_memory_observers_;
};

// NOLINTEND(readability-identifier-naming)

}  // namespace snug::torch_cuda
