// The half of DeviceAllocator that gives memory back.
#include <utility>

#include "base/text.hpp"
#include "runtime/device_allocator.hpp"

namespace snug {

void DeviceAllocator::trim(std::size_t keep) {
  services_.deferred.drain();
  Lock lock(mutex_);
  if (recorder_) recorder_->trimmed(keep);
  shrink(lock, keep);
  heap_.trim(keep);
}

void DeviceAllocator::make_room() {
  services_.deferred.drain();
  Lock lock(mutex_);
  shrink(lock, 0);
  heap_.trim(0);
}

void DeviceAllocator::reclaim_if_unused(Clock::time_point now, Clock::duration period) {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  const std::uint64_t uses = heap_.now() + heap_.stats().counts.allocations;
  if (std::exchange(uses_seen_, uses) != uses) unused_since_ = now;
  if (now - unused_since_ < period || kept() == 0) return;
  heap_.fence_unreachable();
  heap_.trim(0);
}

std::size_t DeviceAllocator::set_hard_limit(std::size_t limit) {
  services_.deferred.drain();
  Lock lock(mutex_);
  const Stats& stats = heap_.stats();
  const Tick now = heap_.now();
  const auto fits = [&] {
    if (stats.held.all.current() > limit) {
      heap_.collect();
      heap_.release(minus_or_zero(limit, needed() + stats.pending()));
    }
    return stats.held.all.current() <= limit;
  };
  bool may_fit = stats.allocated.all.current() <= limit;
  while (may_fit && !fits()) may_fit = wait_for_a_free(lock, now);
  if (stats.allocated.all.current() > limit || !fits()) {
    fail(Cause::invalid_argument,
         "cannot set the hard limit of {} to {}: live buffers need more ({} live, {} held)", label_,
         format_size(limit), format_size(stats.live.all.current()),
         format_size(stats.held.all.current()));
  }
  return std::exchange(heap_.limits().hard, limit);
}

std::size_t DeviceAllocator::set_memory_limit(std::size_t limit) {
  services_.deferred.drain();
  Lock lock(mutex_);
  if (heap_.stats().held.all.current() > limit) {
    shrink(lock, minus_or_zero(limit, needed()));
  }
  return std::exchange(heap_.limits().soft, limit);
}

std::size_t DeviceAllocator::set_cache_limit(std::size_t limit) {
  services_.deferred.drain();
  Lock lock(mutex_);
  if (kept() > limit) shrink(lock, limit);
  const std::size_t old = std::exchange(cache_limit_, limit);
  update_most_kept();
  return old;
}

std::size_t DeviceAllocator::set_release_threshold(std::size_t threshold) {
  const Lock lock(mutex_);
  if (kept() > threshold) heap_.release(threshold);
  const std::size_t old = std::exchange(release_threshold_, threshold);
  update_most_kept();
  return old;
}

std::size_t DeviceAllocator::set_wired_limit(std::size_t limit) {
  const Lock lock(mutex_);
  const std::size_t old = memory_.wired_limit();
  memory_.set_wired_limit(limit);
  return old;
}

Limits DeviceAllocator::limits() {
  const Lock lock(mutex_);
  return {.hard = heap_.limits().hard,
          .memory = heap_.limits().soft,
          .cache = cache_limit_,
          .release_threshold = release_threshold_,
          .wired = memory_.wired_limit()};
}

std::size_t DeviceAllocator::wired() {
  const Lock lock(mutex_);
  return memory_.wired();
}

void DeviceAllocator::after_free(Lock& lock) {
  try {
    // Only idle memory can be poisoned.
    if (poison_) wait_for_frees(lock);
    const std::size_t room = minus_or_zero(heap_.limits().soft, needed());
    heap_.release_surplus(std::min({cache_limit_, release_threshold_, room}));
    if (kept() > cache_limit_) shrink(lock, cache_limit_);
  } catch (const std::exception& error) {
    fail(Cause::driver, "the buffer was freed, but releasing cache failed: {}", error.what());
  }
}

void DeviceAllocator::shrink(Lock& lock, std::size_t keep) {
  const Tick now = heap_.now();
  do {
    heap_.release(keep);
  } while (kept() > keep && wait_for_a_free(lock, now));
  // Looking for an event to wait for may have found that the frees have finished.
  if (kept() > keep) heap_.release(keep);
}

}  // namespace snug
