#pragma once

#include "runtime/runtime.hpp"

namespace snug {

// For one heap. An attached stream must be detached before it is destroyed. Detaching gives up the
// handle even if it throws. With `fence`, it first covers the stream's frees.
Attachment attach(LockedHeap& locked, StreamHandle stream);
void detach(const HeapLock& heap, StreamHandle stream, bool fence = true);

// The attached streams of all heaps: a buffer of any kind and device may be used on a stream.
class Attachments final : public Feature {
 public:
  explicit Attachments(Runtime& runtime) : runtime_(runtime) {}

  void attach(int index, StreamHandle stream);
  void detach(int index, StreamHandle stream);
  // Asks the driver. Needs the registry's lock.
  [[nodiscard]] bool any_capturing() const;

  void heap_started(LockedHeap& heap) override;
  void sighted(const Sighting& sighting) override;

 private:
  void detach_everywhere(StreamHandle stream);

  Runtime& runtime_;
  std::vector<Attachment> all_;  // Under the registry's lock.
};

}  // namespace snug
