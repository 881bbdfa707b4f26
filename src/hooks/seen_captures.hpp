#pragma once

#include <map>
#include <shared_mutex>
#include <thread>

#include "hooks/vendor.hpp"
#include "runtime/process.hpp"

namespace snug::hooks {

// The graph captures under way, whoever began them. Every allocator is told, so that none of its
// events breaks one. Thread-safe.
class SeenCaptures {
 public:
  explicit SeenCaptures(std::string_view backend) : backend_(backend) {}

  // Before the driver's call. If this throws, or that call fails, `end` must follow.
  void begin(StreamHandle stream, int device) {
    Device& state = devices_.at(static_cast<std::size_t>(device));
    {
      const std::scoped_lock lock(state.waits, mutex_);
      open_.emplace(key_of(stream), device);
      ++state.captures;
      ++count_;
    }
    announce({Sighting::What::capture_begins, backend_, device});
  }

  // Does nothing for a stream on which none has begun.
  void end(StreamHandle stream) {
    std::unique_lock lock(mutex_);
    const auto entry = open_.extract(key_of(stream));
    lock.unlock();
    if (entry) end_on(entry.mapped());
  }

  void end_all_on(int device) {
    std::unique_lock lock(mutex_);
    std::size_t count =
        std::erase_if(open_, [&](const auto& each) { return each.second == device; });
    lock.unlock();
    for (; count > 0; --count) end_on(device);
  }

  [[nodiscard]] bool any() const { return count_ > 0; }

  // Waiting for a device breaks its captures. So this calls `wait` only if there is none, and none
  // begins before it returns.
  template <typename Wait>
  std::optional<Result> unless_capturing(int device, const Wait& wait) {
    Device& state = devices_.at(static_cast<std::size_t>(device));
    const std::shared_lock lock(state.waits);
    return state.captures == 0 ? std::optional(wait()) : std::nullopt;
  }

 private:
  using Key = std::pair<StreamHandle, std::thread::id>;
  struct Device {
    std::shared_mutex waits;
    std::atomic<int> captures = 0;
  };

  static Key key_of(StreamHandle stream) {
    return {stream, is_per_thread(stream) ? std::this_thread::get_id() : std::thread::id()};
  }

  void end_on(int device) {
    --devices_.at(static_cast<std::size_t>(device)).captures;
    --count_;
    announce({Sighting::What::capture_ended, backend_, device});
  }

  const std::string_view backend_;
  std::array<Device, max_devices> devices_;
  std::atomic<int> count_ = 0;
  std::mutex mutex_;
  std::multimap<Key, int> open_;
};

}  // namespace snug::hooks
