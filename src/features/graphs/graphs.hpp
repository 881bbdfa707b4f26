#pragma once

#include <set>

#include "features/streams/attachments.hpp"

namespace snug {

// Tells every heap of graph captures, and of the release of the pools that graphs keep.
class Graphs final : public Feature {
 public:
  // `after_capture` does what a capture was in the way of.
  Graphs(Runtime& runtime, const Attachments& attachments, std::function<void()> after_capture)
      : runtime_(runtime), attachments_(attachments), after_capture_(std::move(after_capture)) {}

  void begin_capture(PoolId pool, int index);
  void end_capture(PoolId pool, int index);
  void release_pool(PoolId pool);
  // Waits for what is queued on every device in use. False, at once, if that would break a capture
  // or cross a reset.
  [[nodiscard]] bool wait_for_all_work();
  // Events for the same, under the registry's lock. There are none either if `record` gives up.
  using Events = std::vector<std::unique_ptr<Event>>;
  [[nodiscard]] std::optional<Events> cover_all_work(
      const std::function<bool(Streams&, EventHandle)>& record);

  void heap_started(LockedHeap& heap) override;
  void sighted(const Sighting& sighting) override;

 private:
  [[nodiscard]] std::vector<Streams*> seen_devices() const;

  Runtime& runtime_;
  const Attachments& attachments_;
  const std::function<void()> after_capture_;
  // Under the registry's lock.
  std::vector<Capture> captures_;
  std::multiset<int> seen_;  // The device of each capture that the hooks see.
  bool watched_ = false;
};

}  // namespace snug
