#include "heap/heap.hpp"

#include <algorithm>

namespace snug {

Heap::Heap(Memory& memory, Streams& streams, StrategyName strategy)
    : order_(streams, stats_.counts),
      strategy_(make_strategy(strategy, {{memory, stats_.counts}, order_, stats_, limits_})) {
  strategy_->add_timelines(order_.timeline_count());
}

Heap::~Heap() {
  report_on_failure([&] { close(); });
}

void Heap::close() {
  if (std::exchange(closed_, true)) return;
  // Any stream of this device may be using a live block, and the recorded ones of other devices.
  if (live_.size() > 0) order_.mark_remote(timeline_of(Stream{.id = any_stream_id}), 0);
  for (const auto& [block, users] : users_) {
    for (const StreamName& name : users.streams) order_.mark_remote(timeline_of(name), 0);
  }
  while (const auto event = next_wait(now())) event->wait();
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    if (order_.finished(timeline)) continue;
    fail(Cause::unsupported, "cannot give memory back while a stream is capturing a graph");
  }
  strategy_->close();
}

void Heap::free_as_allocated(Block* block, const std::optional<Stream>& stream) {
  if (block->recyclable) {
    free(block, {.id = any_stream_id});
  } else if (stream && stream->id == block->stream) {
    free(block, *stream);
  } else {
    // With no handle to ask for its device, the stream must have a timeline beforehand.
    timeline_of(allocating_stream(*block));
    free(block, {.id = block->stream});
  }
}

void Heap::record_stream(Block* block, const Stream& stream) {
  const TimelineId timeline = enter(stream);
  StreamName name = order_.name_of(stream);
  // By the time of the free, the id may be another stream's.
  if (stream.recyclable && !order_.attached(timeline)) name = StreamName::all_of(*name.device);
  record_name(block, name);
  // The stream is alive now: a chance to cover the earlier frees that wait for it.
  if (stream.handle != nullptr) order_.fence(timeline, stream.handle);
}

void Heap::record_name(Block* block, const StreamName& name) {
  std::vector<StreamName>& names = users_of(block).streams;
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void Heap::prepare_work(const Block* block, const Stream& stream, Streams& device) {
  if (order_.passed(block->mark()) || block->mark().usable_on(enter(stream, device))) return;
  order_.poll(block->timeline);
  order_.order_after(block->mark(), device, stream.handle);
}

void Heap::record_work(Block* block, const Stream& stream, Streams& device) {
  const TimelineId timeline = enter(stream, device);
  std::vector<Mark>& work = users_of(block).work;
  std::erase_if(work, [&](Mark mark) { return order_.passed(mark); });
  work.reserve(work.size() + 1);
  const Mark mark = order_.mark(timeline, nullptr, 0);
  // Not left to `mark`, which would take another device's default stream for a missing handle.
  if (!order_.attached(timeline)) order_.fence(timeline, stream.handle);
  std::erase_if(work, [&](Mark earlier) { return earlier.timeline == timeline; });
  work.push_back(mark);
}

void Heap::detach(StreamHandle handle, bool fence) {
  const std::optional<Attachment> detached = order_.detach(handle);
  if (!detached) return;
  const StreamName& name = detached->name;
  // From now on the id may pass to another stream, so nothing may be left that counts on it.
  if (detached->recyclable) {
    for (auto& [block, users] : users_) {
      std::ranges::replace(users.streams, name, StreamName::all_of(*name.device));
    }
    live_.for_each([&](Block& block) {
      if (block.stream == name.id) block.recyclable = true;
    });
  }
  if (fence && name.device->identify(handle).id == name.id)
    order_.fence(order_.find(name.id), handle);
}

TimelineId Heap::enter(const Stream& stream, Streams& device) {
  const bool foreign_default = stream.id == default_stream_id && &device != &order_.device();
  const TimelineId timeline =
      meet(foreign_default ? StreamName::default_of(device) : StreamName{stream.id, &device});
  if (stream.recyclable) order_.join(timeline, stream.handle);
  return timeline;
}

Heap::Users& Heap::users_of(Block* block) {
  Users& users = users_[block];
  block->shared = true;
  return users;
}

TimelineId Heap::meet(const Stream& stream) {
  return meet(order_.name_of(stream));
}

// Forgets finished streams now and then, so no timeline may be in hand when this is called.
TimelineId Heap::meet(StreamName name) {
  if (order_.crowded()) {
    collect();
    order_.retire_finished();
  }
  return timeline_of(name);
}

TimelineId Heap::timeline_of(StreamName name) {
  if (const TimelineId known = order_.find(name.id); known != idle_timeline) return known;
  strategy_->add_timelines(order_.timeline_count() + 1);
  return order_.add(name);
}

// The host's blocks come back only by being collected, so that comes first, not on a miss.
Need Heap::need_of_host(Need need, StreamHandle handle) {
  if (!pending_.empty()) {
    order_.fence(need.timeline, handle);  // For the frees that had no handle.
    collect();
  }
  need.timeline = idle_timeline;
  need.owner = any_stream_id;
  return need;
}

void Heap::free_later(Block* block, const Stream& stream) {
  Pending pending{.block = block, .freed = {}, .others = marks_of_other_users(*block, stream)};
  const Mark freed = pending.freed = order_.mark(timeline_of(stream), stream.handle, block->size);
  // A later event would also wait for work queued after the free.
  if (block->for_host) order_.fence_if_attached(freed.timeline);
  if (stream.id == any_stream_id || block->for_host ||
      (stream.id != block->stream && strategy_->binds_to_streams())) {
    pending.others.push_back(freed);
  }

  const bool waits = !pending.others.empty();
  if (waits) pending_.push_back(std::move(pending));
  users_.erase(block);
  block->shared = false;
  take_back(block);
  block->state = BlockState::pending;
  if (!waits) reuse(block, freed);
}

// What a free on `stream` does not cover. None of it has passed.
std::vector<Mark> Heap::marks_of_other_users(const Block& block, const Stream& stream) {
  std::vector<Mark> marks;
  const auto wait_for_stream = [&](const StreamName& name) {
    if (name.id != stream.id) marks.push_back(order_.mark_remote(timeline_of(name), block.size));
  };
  const auto wait_for_mark = [&, own = timeline_of(stream)](Mark mark) {
    if (!mark.usable_on(own) && !order_.passed(mark)) marks.push_back(mark);
  };
  if (block.shared) {
    const Users& users = users_.at(&block);
    for (const StreamName& name : users.streams) wait_for_stream(name);
    for (const Mark work : users.work) wait_for_mark(work);
  }
  // The caller passed the handle that the block was allocated with, and may think it the same
  // stream.
  if (block.per_thread && stream.per_thread) wait_for_stream(allocating_stream(block));
  // The memory's previous user may still be running on the stream that allocated the block.
  wait_for_mark(block.mark());
  return marks;
}

// The asking stream keeps its own blocks: they are of use to it as they are.
void Heap::collect_except(TimelineId own) {
  Tick progress = 0;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    if (timeline != own || !pending_.empty()) order_.poll(timeline);
    if (timeline != own) strategy_->make_idle(timeline, order_.passed_up_to(timeline));
    progress += order_.passed_up_to(timeline);
  }
  if (std::exchange(progress_, progress) == progress) return;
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
  strategy_->release(keep);
  const std::size_t after = stats_.held.all.current();
  if (after < before) peak_ = std::min(peak_, after);
}

void Heap::trim(std::size_t keep) {
  release(keep);
  strategy_->release_addresses();
  order_.retire_finished();
}

Block* Heap::miss(const Need& need, const Stream& stream) {
  refusal_.clear();
  collect_except(need.timeline);
  if (Block* block = attempt(need, Effort::within_budget)) return block;
  if (refusal_.empty()) {
    ask_before_growing(need, stream);
    if (Block* block = attempt(need, Effort::over_budget)) return block;
  }
  collect();
  if (Block* block = attempt(need, Effort::tight)) return block;
  if (!refusal_.empty()) strategy_->release_addresses();
  if (Block* block = attempt(need, Effort::frugal)) return block;
  return attempt(need, Effort::last);
}

Block* Heap::attempt(const Need& need, Effort effort) {
  try {
    const std::size_t peak =
        std::max<std::size_t>(peak_, stats_.allocated.all.current() + need.size);
    return strategy_->supply(need, peak, effort);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    refusal_ = failure.what();
    return nullptr;
  }
}

// Dearer ways to learn that memory is idle, worth trying before the heap outgrows its budget.
void Heap::ask_before_growing(const Need& need, const Stream& stream) {
  order_.fence_unreachable(slack_for(peak_));
  const Patience patience =
      need.timeline == idle_timeline ? Patience::none : strategy_->patience(need);
  if (patience != Patience::none) {
    order_.fence(need.timeline, stream.handle);
    order_.poll(need.timeline);
  }
  if (patience == Patience::wait) order_.wait(need.timeline);
  collect_except(need.timeline);
}

}  // namespace snug
