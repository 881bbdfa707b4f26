#pragma once

#include <mutex>
#include <unordered_map>

#include "features/instance.hpp"
#include "hooks/vendor.hpp"

namespace snug::hooks {

struct KnownStream {
  StreamHandle handle = nullptr;
  int device = no_device;      // Unless it is of a primary context.
  std::optional<StreamId> id;  // If it is attached, and so may take the fast path.
};

// The streams whose creation the hooks saw. Their destruction will be seen too, so each is attached
// when it is first used for memory, and its frees need no events. Thread-safe.
class KnownStreams {
 public:
  explicit KnownStreams(Vendor& vendor) : vendor_(vendor) {}

  void add(StreamHandle stream, int device);
  // Before the driver destroys them.
  void remove(StreamHandle stream);
  void remove_all_of(int device);

  // These two are for a stream that is not capturing. The first is empty if it was not seen.
  std::optional<KnownStream> attach(Instance& allocator, StreamHandle stream);
  KnownStream find(Instance& allocator, StreamHandle stream);
  // The same for the fast path: the legacy stream, or an attached one that this thread has lately
  // found. Any other has no id.
  KnownStream find_fast(StreamHandle stream) {
    if (is_special(stream)) return special(stream);
    const Recent& slot = recent(stream);
    const bool valid = slot.stream.handle == stream && slot.owner == this &&
                       slot.removals == removals_.load(std::memory_order_acquire);
    return valid ? slot.stream : KnownStream{};
  }

 private:
  struct Recent {
    KnownStream stream;
    std::uint64_t removals = 0;
    const KnownStreams* owner = nullptr;
  };

  static Recent& recent(StreamHandle stream) {
    // Handles are addresses of objects, so their lowest bits tell nothing.
    thread_local std::array<Recent, 13> slots{};
    return slots[to_address(stream) % slots.size()];
  }
  KnownStream special(StreamHandle stream) {
    const Context context = vendor_.current();
    const int device = context.primary ? context.device : no_device;
    if (is_per_thread(stream)) return {stream, device, std::nullopt};
    return {nullptr, device, default_stream_id};
  }

  Vendor& vendor_;
  std::atomic<std::uint64_t> removals_ = 0;
  std::mutex mutex_;  // No other lock is taken under it.
  std::unordered_map<StreamHandle, KnownStream> streams_;
};

}  // namespace snug::hooks
