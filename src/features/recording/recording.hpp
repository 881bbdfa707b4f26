#pragma once

#include "features/recording/recorder.hpp"
#include "runtime/runtime.hpp"

namespace snug::recording {

// Starts and stops an allocator's recording. A recorder joins and leaves the listeners to a fork,
// so each is made before the registry's lock is taken, and destroyed after it is given up.
class Recording final : public Feature {
 public:
  // Of the file. Only the API layer starts a recording: the command's own allocators never do.
  enum class Creation : std::uint8_t { at_once, on_first_request };

  explicit Recording(Runtime& runtime) : runtime_(runtime) {}

  // Returns the path of the file, or nothing if there is none yet.
  std::string start(std::string_view pattern, Creation creation);
  // Throws the error that ended the recording early, if one did. These two need no recording.
  void finish();
  void mark_step();
  [[nodiscard]] bool is_on() const { return on_.load(std::memory_order_relaxed); }
  [[nodiscard]] const std::atomic<bool>& flag() const { return on_; }

  void heap_started(LockedHeap& heap) override;
  void close() override;

 private:
  Runtime& runtime_;
  std::unique_ptr<Recorder> recorder_;  // Under the registry's lock.
  std::atomic<bool> on_ = false;
};

}  // namespace snug::recording
