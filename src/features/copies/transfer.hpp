#pragma once

#include <initializer_list>

#include "features/copies/pointers.hpp"

namespace snug {

// Where a copy, a fill or a prefetch runs.
struct Route {
  int device = 0;
  StreamHandle stream = nullptr;
  bool wait = false;
};

// One such piece of work, and what it owes the buffers that it touches.
class Transfer {
 public:
  // `action` is a verb for error messages.
  Transfer(Instance& runtime, const Route& route, const char* action)
      : runtime_(runtime),
        route_(route),
        device_(runtime.heaps.at(route.device).device()),
        stream_(identify_real(device_.streams(), route.stream, action)) {
    if (route.stream != nullptr && &device_.streams().owner(route.stream) != &device_.streams()) {
      fail(Cause::invalid_argument, "cannot {} on stream {}: it is not of device {}", action,
           route.stream, route.device);
    }
  }

  [[nodiscard]] Device& device() const { return device_; }
  void synchronize() const { device_.streams().synchronize(route_.stream); }

  // Enables peer access if that is what it takes. Another allocator's mappings cannot be opened.
  [[nodiscard]] bool reaches(const Place& place) const {
    if (place.kind != Kind::device || place.device == route_.device) return true;
    return place.heap != nullptr && enable_peer_access(runtime_, route_.device, place.device);
  }

  // A new buffer's memory may still be in use on the stream that allocated it.
  void follow_previous_users(std::initializer_list<Place> places) const {
    for (const Place& place : places) {
      if (place.heap == nullptr) continue;
      const HeapLock heap(*place.heap);
      heap->order.follow(block_of(heap, place)->mark(), stream_, device_.streams());
    }
  }

  // Our buffers among `places` are not reused before the work is done, wherever they are freed. If
  // that cannot be arranged, or only part of the work was queued, this waits before it throws.
  template <typename Enqueue>
  void run(std::initializer_list<Place> places, const Enqueue& enqueue) const {
    follow_previous_users(places);
    undo_on_failure(
        [&] {
          {
            const spilling::Spilling::Pass pass(runtime_.spilling);
            enqueue(device_.transfers());
          }
          for (const Place& place : places) {
            if (route_.wait || place.heap == nullptr) continue;
            const HeapLock heap(*place.heap);
            heap->pending.add_work(block_of(heap, place), stream_, device_.streams());
          }
          if (route_.wait) synchronize();
        },
        [&] { synchronize(); });
  }

 private:
  static Block* block_of(const HeapLock& heap, const Place& place) {
    return heap.live_block(to_pointer(place.bounds.address), "use");
  }

  Instance& runtime_;
  const Route route_;
  Device& device_;
  const Stream stream_;
};

}  // namespace snug
