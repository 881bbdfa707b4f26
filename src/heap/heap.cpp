#include "heap/heap.hpp"

#include <algorithm>

namespace snug {

Heap::Heap(VirtualMemory& memory, Streams& streams)
    : streams_(streams), order_(streams, stats_.counts), pager_(memory, space_, order_, stats_) {
  space_.add_timelines(order_.timeline_count());
}

Heap::~Heap() {
  report_on_failure([&] { close(); });
}

void Heap::close() {
  if (std::exchange(closed_, true)) return;
  // Any stream of this device may be using a live block, and the recorded ones of other devices.
  if (live_.size() > 0) order_.mark_remote(timeline_of(Stream{.id = any_stream_id}), 0);
  for (const auto& [block, names] : recorded_) {
    for (const StreamName& name : names) order_.mark_remote(timeline_of(name), 0);
  }
  while (const auto event = next_wait(now())) event->wait();
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    if (order_.finished(timeline)) continue;
    fail(Cause::unsupported, "cannot give memory back while a stream is capturing a graph");
  }
  pager_.close();
}

const Block* Heap::find_live_around(Address address) const {
  const Block* found = nullptr;
  live_.for_each([&](const Block& block) {
    if (block.address <= address && address < block.end()) found = &block;
  });
  return found;
}

void Heap::record_stream(Block* block, const Stream& stream) {
  const TimelineId timeline = timeline_of(stream);
  const StreamName name = order_.name_of(stream);
  std::vector<StreamName>& names = recorded_[block];
  block->shared = true;
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  // The stream is alive now: a chance to cover the earlier frees that wait for it.
  if (stream.handle != nullptr) order_.fence(timeline, stream.handle);
}

void Heap::attach(const Stream& stream) {
  order_.attach(timeline_of(stream), stream.handle);
}

TimelineId Heap::meet(const Stream& stream) {
  if (order_.crowded()) {
    collect();
    order_.retire_finished();
  }
  return timeline_of(order_.name_of(stream));
}

TimelineId Heap::timeline_of(StreamName name) {
  if (const TimelineId known = order_.find(name.id); known != idle_timeline) return known;
  space_.add_timelines(order_.timeline_count() + 1);
  return order_.add(name);
}

void Heap::free_later(Block* block, const Stream& stream) {
  Pending pending{.block = block, .freed = {}, .others = {}};
  const auto wait_for = [&](const StreamName& name) {
    if (name.id != stream.id) {
      pending.others.push_back(order_.mark_remote(timeline_of(name), block->size));
    }
  };
  if (block->shared) std::ranges::for_each(recorded_.at(block), wait_for);
  // The caller passed the handle that the block was allocated with, and may think it the same
  // stream.
  if (block->per_thread && stream.per_thread) wait_for(allocating_stream(*block));
  pending.freed = order_.mark(timeline_of(stream), stream.handle, block->size);
  if (stream.id == any_stream_id) pending.others.push_back(pending.freed);
  // The memory's previous user may still be running on the stream that allocated the block.
  if (!block->mark().usable_on(pending.freed.timeline) && !order_.passed(block->mark())) {
    pending.others.push_back(block->mark());
  }

  const Mark freed = pending.freed;
  const bool waits = !pending.others.empty();
  if (waits) pending_.push_back(std::move(pending));
  recorded_.erase(block);
  block->shared = false;
  take_back(block);
  block->state = BlockState::pending;
  if (!waits) reuse(block, freed);
}

// The asking stream keeps its own blocks: they are of use to it as they are.
void Heap::collect_except(TimelineId own) {
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    if (timeline != own || !pending_.empty()) order_.poll(timeline);
    if (timeline != own) space_.make_idle(timeline, order_.passed_up_to(timeline));
  }
  std::erase_if(pending_, [&](const Pending& pending) {
    const auto passed = [&](Mark mark) { return order_.passed(mark); };
    if (!std::ranges::all_of(pending.others, passed)) return false;
    reuse(pending.block, passed(pending.freed) ? Mark{} : pending.freed);
    return true;
  });
}

std::shared_ptr<Event> Heap::next_wait(Tick tick) {
  order_.fence_unreachable();
  collect();
  const Fence* next = nullptr;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    const Fence* fence = order_.oldest_fence(timeline);
    if (fence == nullptr || order_.passed_up_to(timeline) >= tick) continue;
    if (next == nullptr || fence->tick < next->tick) next = fence;
  }
  if (next == nullptr) return nullptr;
  ++stats_.counts.event_calls;
  return next->event;
}

void Heap::release(std::size_t keep) {
  collect();
  const std::size_t before = stats_.held.all.current();
  pager_.release(keep);
  const std::size_t after = stats_.held.all.current();
  if (after < before) peak_ = std::min(peak_, after);
}

void Heap::trim(std::size_t keep) {
  release(keep);
  pager_.release_addresses();
  order_.retire_finished();
}

Block* Heap::miss(const Need& need, const Stream& stream) {
  refusal_.clear();
  collect_except(need.timeline);
  // An old alias can be dropped only once it is known to be idle.
  if (pager_.crowded()) order_.poll(need.timeline);
  if (Block* block = attempt(need, Effort::within_budget)) return block;
  if (refusal_.empty()) {
    ask_before_growing(need, stream);
    if (Block* block = attempt(need, Effort::over_budget)) return block;
  }
  collect();
  if (Block* block = attempt(need, Effort::tight)) return block;
  if (!refusal_.empty()) pager_.release_addresses();
  if (Block* block = attempt(need, Effort::last)) return block;
  // Keeping the zones apart matters less than the request.
  Need elsewhere = need;
  elsewhere.zone = need.zone == Zone::small ? Zone::large : Zone::small;
  return attempt(elsewhere, Effort::last);
}

Block* Heap::attempt(const Need& need, Effort effort) {
  // There can be a million small free blocks, and growing by a page is cheaper than walking them.
  const bool thorough = need.zone == Zone::large || effort >= Effort::tight;
  const std::size_t tries = thorough ? unlimited : 64;
  space_.adopt(need, effort >= Effort::tight ? 0 : std::min(need.size, mib) / 2, tries);
  if (Block* block = space_.take(need)) return block;
  if (Block* block = space_.search(need, tries)) return block;
  try {
    const std::size_t peak =
        std::max<std::size_t>(peak_, stats_.allocated.all.current() + need.size);
    return pager_.supply(need, peak, effort);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    refusal_ = failure.what();
    return nullptr;
  }
}

// Dearer ways to learn that memory is idle, worth trying before the heap outgrows its budget.
void Heap::ask_before_growing(const Need& need, const Stream& stream) {
  order_.fence_unreachable(slack_for(peak_));
  if (!pager_.lends(need)) {
    order_.fence(need.timeline, stream.handle);
    order_.poll(need.timeline);
  }
  // Without aliases, the only way to move the stream's own free pages is to wait for it.
  if (!pager_.can_alias() && stats_.cached() >= need.size) order_.wait(need.timeline);
  collect_except(need.timeline);
}

}  // namespace snug
