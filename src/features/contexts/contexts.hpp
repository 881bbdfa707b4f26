#pragma once

#include <set>

#include "runtime/runtime.hpp"

namespace snug {

// Follows what the program does to a device's context behind the heaps' back: the peers that it
// enables, and a reset.
class Contexts final : public Feature {
 public:
  explicit Contexts(Runtime& runtime) : runtime_(runtime) {}

  void sighted(const Sighting& sighting) override {
    if (sighting.what == Sighting::What::peer_enabled) add_peer(sighting.device, sighting.peer);
    if (sighting.what == Sighting::What::context_ends) end_context(sighting.device, !sighting.busy);
    if (sighting.what == Sighting::What::context_ended) note_end(sighting.device);
    if (sighting.what == Sighting::What::context_kept) note_refusal(sighting.device);
  }

  void heap_started(LockedHeap& heap) override { grant_peers(HeapLock(heap)); }

 private:
  void add_peer(int device, int peer) {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    peers_.emplace(device, peer);
    runtime_.heaps.on_every_heap([&](const HeapLock& heap) { grant_peers(heap); });
  }

  void grant_peers(const HeapLock& heap) const {
    for (const auto& [device, peer] : peers_) {
      if (heap.owner.kind() == Kind::device && heap.owner.index() == peer) {
        heap.memory().add_peer(device);
      }
    }
  }

  // Events end with their context, so none may be left. The cache goes back, as the driver's does.
  void end_context(int index, bool idle) {
    if (idle) report_on_failure([&] { await_other_devices(index); });
    const std::scoped_lock lock(runtime_.heaps.mutex());
    ending_.insert(index);
    Streams& device = runtime_.backend->device(index).streams();
    // First, since a trim may make events.
    runtime_.heaps.on_every_heap([&](const HeapLock& heap) {
      if (!idle || heap.owner.index() != index) return;
      heap->order.end_context(device, idle);
      report_on_failure([&] { heap->trim(0); });
    });
    device.begin_reset(idle);
    runtime_.heaps.on_every_heap([&](const HeapLock& heap) {
      heap->order.end_context(device, idle);
      if (heap.owner.index() == index) heap.memory().begin_reset();
    });
  }

  // They may still be using what was freed, and the reset will destroy it.
  void await_other_devices(int index) const {
    for_each_despite_errors(runtime_.heaps.started(), [&](LockedHeap* each) {
      if (each->index() != index) return;
      HeapLock heap(*each);
      if (heap.memory().has_allocations()) wait_for_frees(heap);
    });
  }

  // Pages outlast it. Events that other threads have made meanwhile do not.
  void note_end(int index) {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    if (ending_.erase(index) == 0) return;
    Streams& device = runtime_.backend->device(index).streams();
    device.lose_events();
    finish_reset(device, [&](const HeapLock& heap) {
      heap.memory().enabled_peers.erase(index);
      if (heap.owner.index() == index) heap.lose_plain_allocations();
      heap->order.end_context(device, /*idle=*/true);
    });
  }

  void note_refusal(int index) {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    if (ending_.erase(index) == 0) return;
    finish_reset(runtime_.backend->device(index).streams(), [&](const HeapLock& heap) {
      if (heap.owner.index() == index) heap.memory().end_reset(/*happened=*/false);
    });
  }

  void finish_reset(Streams& device, const std::function<void(const HeapLock&)>& step) const {
    undo_on_failure([&] { runtime_.heaps.on_every_heap(step); }, [&] { device.end_reset(); });
    device.end_reset();
  }

  Runtime& runtime_;
  // Under the registry's lock.
  std::set<std::pair<int, int>> peers_;  // Who may use whose memory.
  std::set<int> ending_;
};

}  // namespace snug
