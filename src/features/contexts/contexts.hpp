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
    if (sighting.what == Sighting::What::context_ends) end_context(sighting.device, sighting.busy);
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

  // Plain allocations and events end with their context, so none may be left in a cache. Pages
  // outlast it, and must stay while work may be running.
  void end_context(int index, bool busy) {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    runtime_.heaps.on_every_heap([&](const HeapLock& heap) {
      Streams& device = runtime_.backend->device(index).streams();
      heap->order.end_context(device);
      if (heap.owner.index() != index) return;
      heap.memory().enabled_peers.clear();
      const bool paged = heap.owner.strategy().name == StrategyName::paged;
      if (paged && busy) return;
      report_on_failure([&] {
        // Other devices may still be using what was freed.
        while (const auto event = paged ? nullptr : heap->collector.next_wait(heap->order.now()))
          event->wait();
        heap->trim(0);
      });
      heap->order.end_context(device);  // A trim may make events.
    });
  }

  Runtime& runtime_;
  std::set<std::pair<int, int>> peers_;  // Who may use whose memory. Under the registry's lock.
};

}  // namespace snug
