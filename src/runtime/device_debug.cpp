// The part of DeviceAllocator that helps to find a program's own memory bugs.
#include <map>

#include "base/text.hpp"
#include "runtime/device_allocator.hpp"
#include "runtime/process.hpp"

namespace snug {

void DeviceAllocator::inspect() {
  if (!comes_free(mutex_)) return;
  const Lock lock(mutex_);
  heap_.inspect();
}

void DeviceAllocator::list_leaks(const std::set<Address>& excused) {
  struct Leak {
    std::size_t count = 0;
    std::size_t bytes = 0;
    Span largest;
  };
  if (!comes_free(mutex_)) return;
  const Lock lock(mutex_);
  std::map<std::string_view, Leak> by_tag;
  heap_.for_each_live([&](const Block& block) {
    if (excused.contains(block.address)) return;
    Leak& leak = by_tag[block.arena->tag];
    ++leak.count;
    leak.bytes += block.requested;
    if (block.requested > leak.largest.size) leak.largest = {block.address, block.requested};
  });
  for (const auto& [tag, leak] : by_tag) {
    report(std::runtime_error(
        fmt::format("leak on {}: {} in {} buffer{} {}; the largest has {} bytes at {}", label_,
                    format_size(leak.bytes), leak.count, leak.count == 1 ? "" : "s",
                    tag.empty() ? "with no tag" : fmt::format("with the tag {}", quote(tag)),
                    leak.largest.size, to_pointer(leak.largest.address))));
  }
}

void DeviceAllocator::watch_for_asan() {
  if (!asan_) return;
  heap_.observers().add({0, to_address(this)}, [this, &bounds = *asan_](const Notice& notice) {
    const Arena* arena = heap_.find_arena(notice.pool);
    const bool hidden = arena != nullptr && arena->asleep;
    if (!hidden || notice.change != Change::freed) bounds.apply(notice);
  });
}

void DeviceAllocator::hide_from_asan(std::optional<PoolId> pool) {
  if (!asan_) return;
  heap_.describe([&](const Notice& notice) {
    if (pool.value_or(notice.pool) == notice.pool) asan_->undo(notice);
  });
}

void DeviceAllocator::show_to_asan(PoolId pool) {
  if (!asan_) return;
  heap_.describe([&](const Notice& notice) {
    if (notice.pool == pool) asan_->apply(notice);
    asan_->flush();
  });
}

}  // namespace snug
