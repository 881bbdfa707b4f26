#pragma once

#include "base/callout.hpp"
#include "runtime/feature.hpp"
#include "runtime/reclaimer.hpp"
#include "runtime/registry.hpp"
#include "runtime/worker.hpp"

namespace snug {

// What the heaps of one allocator have in common, and their way through a fork, the exit and the
// allocator's end. Thread-safe.
//
// Locks are taken in this order: a feature's outer one, the deferred frees' drain, the registry's,
// a heap's, and then any of the rest, which are never held together, but for a recorder's own.
class Runtime : private ProcessListener {
 public:
  // The pointer is not null, and most likely of this kind.
  void free(void* pointer, StreamHandle stream, Kind kind = Kind::device) {
    if (is_reentered()) [[unlikely]] {
      put_off_free(pointer, stream);
      return;
    }
    free_with(pointer, kind, [=](LockedHeap& heap) { return heap.try_free(pointer, stream); });
  }
  void free_device_synced(void* pointer, Kind kind = Kind::device) {
    now_or_later([=, this] {
      free_with(pointer, kind,
                [=](LockedHeap& heap) { return heap.try_free_device_synced(pointer); });
    });
  }
  void free_unused(void* pointer, Kind kind) {
    now_or_later([=, this] {
      free_with(pointer, kind, [=](LockedHeap& heap) { return heap.try_free_unused(pointer); });
    });
  }

  // Whether this thread is inside a pool's own function, and so holds the lock of one of the heaps.
  [[nodiscard]] bool is_reentered() const { return Callout::within(&book); }
  // For a step that gives something back. From there, it is left to the background thread.
  template <typename Step>
  void now_or_later(const Step& step) {
    if (is_reentered()) [[unlikely]] {
      defer_while_running(step);
    } else {
      step();
    }
  }
  // Before a step that must follow those which were put off.
  void catch_up() {
    if (lifecycle.may_call_driver() && !is_reentered()) deferred_.drain();
  }
  void put_off_free(void* pointer, StreamHandle stream);
  // Calls no driver, and waits for no thread that does.
  void free_deferred(void* pointer, bool handed_over = false);
  // True if no free may call the driver any more. The features are then told of this one.
  bool skips_free(void* pointer) {
    if (lifecycle.may_call_driver()) [[likely]] {
      return false;
    }
    for (Feature* feature : features_) feature->free_skipped(pointer);
    return true;
  }

  // Zero for never. Returns the old value.
  std::chrono::milliseconds set_idle_reclaim(std::chrono::milliseconds period);

  // What the destructor does, with errors thrown rather than printed. Call nothing afterwards.
  void close();

  PressureHooks& hooks() {
    lifecycle.refuse_if_forked();
    return hooks_;
  }
  Pools& pools() {
    lifecycle.refuse_if_forked();
    return pools_;
  }
  Reclaimer& reclaimer() { return reclaimer_; }
  Worker& worker() { return worker_; }

  const std::shared_ptr<Backend> backend;
  const Settings settings;
  Lifecycle lifecycle{backend->name()};
  AddressBook book;
  Registry heaps;

 protected:
  Runtime(std::shared_ptr<Backend> opened, Settings chosen);
  ~Runtime() = default;
  // Once the features exist. They hear of everything in this order.
  void open(std::vector<Feature*> features);

 private:
  template <typename TryFree>
  void free_with(void* pointer, Kind kind, const TryFree& try_free) {
    if (skips_free(pointer)) return;
    LockedHeap* only = heaps.only(kind);
    if (only != nullptr && try_free(*only)) return;
    LockedHeap& heap = heaps.of(pointer);
    if (!try_free(heap)) HeapLock(heap).refuse_pointer(pointer, "free");
  }

  template <typename Step>
  [[gnu::noinline]] void defer_while_running(Step step) {
    defer([this, step] {
      if (lifecycle.may_call_driver()) step();
    });
  }
  void defer(DeferredFrees::Free free);
  void work();
  template <typename Step>
  void for_each_lock(const Step& step);

  void before_fork() override;
  void after_fork(bool in_child) override;
  void at_exit() override;
  void after_exit() override;
  void sighted(const Sighting& sighting) override;

  PressureHooks hooks_;
  DeferredFrees deferred_;
  Pools pools_;
  Reclaimer reclaimer_{heaps, deferred_, hooks_};
  std::vector<Feature*> features_;
  std::atomic<std::chrono::milliseconds> idle_reclaim_{settings.idle_reclaim};
  Moment looked_at_;  // Only the worker uses it.
  Worker worker_;
};

}  // namespace snug
