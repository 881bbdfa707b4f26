#include "runtime/sleeping_pools.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "runtime/runtime.hpp"

namespace snug {

// Holds the lock. Pressure hooks run under it when memory is short, and must not wait on it.
class SleepingPools::Turn {
 public:
  explicit Turn(SleepingPools& pools) : pools_(pools) {
    pools_.runtime_.refuse_if_forked();
    if (pools_.holder_ == std::this_thread::get_id()) {
      fail(Cause::unsupported,
           "a pressure hook cannot use tags in the middle of a sleep or a wake");
    }
    pools_.mutex_.lock();
    pools_.holder_ = std::this_thread::get_id();
  }

  ~Turn() {
    pools_.holder_ = std::thread::id();
    pools_.mutex_.unlock();
  }

  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  SleepingPools& pools_;
};

void SleepingPools::sleep(std::string_view tag, bool keep_contents) {
  const Turn turn(*this);
  sum(tag);
  const std::size_t first = entries_.size();
  undo_on_failure(
      [&] {
        for (DeviceAllocator* heap : runtime_.heaps()) {
          heap->close_for_sleep(
              tag, [&](PoolId pool) { entries_.push_back({std::string(tag), heap, pool}); });
        }
        if (entries_.size() == first) return;
        if (!runtime_.wait_for_all_work()) {
          fail(Cause::unsupported, "{} cannot sleep while a graph is being captured", quote(tag));
        }
        // All that may run short comes before the first page goes.
        for (Entry& entry : std::span(entries_).subspan(first)) {
          entry.size = entry.heap->plan_sleep(entry.pool, keep_contents);
          if (entry.size == 0) continue;
          entry.store = runtime_.device(entry.heap->index(), Kind::pinned)
                            .allocate(entry.size, nullptr, min_alignment, /*for_host=*/true);
        }
        for (Entry& entry : std::span(entries_).subspan(first)) {
          entry.begun = true;
          entry.heap->sleep(entry.pool, entry.store);
        }
      },
      [&] { wake_from(first); });
}

void SleepingPools::wake(std::string_view tag) {
  const Turn turn(*this);
  sum(tag);
  const auto tagged =
      std::ranges::partition(entries_, [&](const Entry& entry) { return entry.tag != tag; });
  wake_from(entries_.size() - tagged.size());
}

void SleepingPools::wake_from(std::size_t first) {
  const std::span<const Entry> waking = std::span(entries_).subspan(first);
  undo_on_failure(
      [&] {
        for (const Entry& entry : waking) {
          if (entry.begun) entry.heap->wake(entry.pool, entry.store);
        }
      },
      [&] {
        for (const Entry& entry : waking) {
          if (entry.begun) entry.heap->undo_wake(entry.pool);
        }
      });
  for (const Entry& entry : waking) entry.heap->open_after_sleep(entry.pool);
  // The stores stay in the pinned heap's cache for the next sleep. The pools are awake by now, so
  // an error here must not tell the caller otherwise.
  for (const Entry& entry : waking) {
    if (entry.store == nullptr) continue;
    const auto free = [&] { runtime_.device_of(entry.store).free_in_background(entry.store); };
    report_on_failure([&] { undo_on_failure(free, free); });
  }
  entries_.resize(first);
}

TagInfo SleepingPools::info(std::string_view tag) {
  const Turn turn(*this);
  return sum(tag);
}

std::set<Address> SleepingPools::stores() {
  std::set<Address> found;
  if (!comes_free(mutex_)) return found;
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) found.insert(to_address(entry.store));
  return found;
}

TagInfo SleepingPools::sum(std::string_view tag) {
  TagInfo info{.known = runtime_.pools().has_tag(tag)};
  for (DeviceAllocator* heap : runtime_.heaps()) heap->add_tag_info(tag, info);
  for (const Entry& entry : entries_) {
    if (entry.tag != tag) continue;
    info.known = info.asleep = true;
    info.saved += entry.size;
  }
  if (!info.known || tag.empty())
    fail(Cause::invalid_argument, "no pool has the tag {}", quote(tag));
  return info;
}

}  // namespace snug
