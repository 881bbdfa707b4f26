#include "heap/heap.hpp"

#include <algorithm>

namespace snug {

Heap::Heap(Memory& memory, Streams& streams, StrategyName strategy, const Poison* poison)
    : memory_(memory),
      poison_(poison),
      order_(streams, books_.stats.counts),
      main_({.strategy = strategy}, memory, order_, books_, poison) {}

Heap::~Heap() {
  report_on_failure([&] { close(); });
}

void Heap::close() {
  if (std::exchange(closed_, true)) return;
  books_.observers.clear();
  // Any stream of this device may be using a live block, and the recorded ones of other devices.
  const auto wait_for = [&](StreamName name) { order_.mark_remote(timeline_of(name), 0); };
  const auto wait_for_graphs = [&](const std::vector<Hold>& holds) {
    for (const Hold& hold : holds) {
      if (hold.device != nullptr) wait_for(StreamName::all_of(*hold.device));
    }
  };
  if (live_.size() > 0 || !pools_.empty()) wait_for({any_stream_id, &order_.device()});
  for (const auto& [block, users] : users_) {
    for (const StreamName& name : users.streams) wait_for(name);
    wait_for_graphs(users.holds);
  }
  for (const Pending& pending : pending_) wait_for_graphs(pending.holds);
  while (const auto event = next_wait(now())) event->wait();
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    if (order_.finished(timeline)) continue;
    fail(Cause::unsupported, "cannot give memory back while a stream is capturing a graph");
  }
  for_each_arena([](Arena& arena) { arena.strategy->close(); });
  finish_closing();
}

Address Heap::allocate(const Request& request, std::shared_ptr<Event>* pause) {
  Arena& arena = request.pool == no_pool ? main_ : arena_for(request);
  const Need need = need_of(request);
  live_.reserve();
  Block* block = arena.strategy->take(need);
  if (block == nullptr) block = miss(arena, need, request.stream, pause);
  return block != nullptr ? hand_out(arena, block, request) : 0;
}

void Heap::free(Block* block, const Stream& stream) {
  const TimelineId timeline = enter(stream);
  if (block->shared || block->for_host || block->stream != stream.id) {
    free_later(block, stream);
    return;
  }
  const Mark mark = order_.mark(timeline, stream.handle, block->size);
  take_back(block, stream);
  reuse(block, mark);
}

void Heap::free_as_allocated(Block* block, const std::optional<Stream>& stream) {
  Stream freeing{.id = block->stream};
  if (block->recyclable) {
    freeing.id = any_stream_id;
  } else if (stream && stream->id == block->stream) {
    freeing = *stream;
  } else {
    // With no handle to ask for its device, the stream must have a timeline beforehand.
    timeline_of(allocating_stream(*block));
  }
  free(block, freeing);
}

void Heap::free_warily(Block* block) {
  // The host's buffers go to nobody before they are idle, so for them the wait is at the free.
  if (block->for_host) {
    free(block, {.id = any_stream_id});
    return;
  }
  if (block->stream != any_stream_id) {
    const TimelineId own = timeline_of(allocating_stream(*block));
    order_.distrust(own, timeline_of(StreamName{any_stream_id, &order_.device()}));
  }
  free_as_allocated(block, {});
}

void Heap::record_stream(Block* block, const Stream& stream) {
  const TimelineId timeline = enter(stream);
  StreamName name = order_.name_of(stream);
  // By the time of the free, the id may be another stream's.
  if (stream.recyclable && !order_.attached(timeline)) name = StreamName::all_of(*name.device);
  add_user(block, name);
  if (Journal* journal = books_.observers.journal()) journal->used(*block, stream.id);
  // The stream is alive now: a chance to cover the earlier frees that wait for it.
  if (stream.handle != nullptr) order_.fence(timeline, stream.handle);
}

void Heap::record_name(Block* block, const StreamName& name) {
  add_user(block, name);
  if (Journal* journal = books_.observers.journal()) journal->used(*block, name.id);
}

void Heap::add_user(Block* block, const StreamName& name) {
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
    order_.fence_unreachable();
    collect();
    order_.retire_finished();
  }
  return timeline_of(name);
}

TimelineId Heap::timeline_of(StreamName name) {
  if (const TimelineId known = order_.find(name.id); known != idle_timeline) return known;
  for_each_arena([&](Arena& arena) { arena.strategy->add_timelines(order_.timeline_count() + 1); });
  return order_.add(name);
}

Need Heap::need_of(const Request& request) {
  const TimelineId timeline = enter(request.stream);
  // A block's stream is remembered by its id alone, as one of this device.
  if (!order_.on_own_device(timeline)) {
    fail(Cause::invalid_argument, "cannot allocate on stream {}: it belongs to another device",
         request.stream.handle);
  }
  const Need need{align_up(request.size, min_alignment), request.alignment, zone_of(request.size),
                  timeline, request.stream.id};
  if (request.for_host) {
    return need_of_host(need, request.stream);
  }
  if (need.zone == Zone::large) note_turn(timeline);
  return need;
}

// The host's blocks come back only by being collected, so that comes first, not on a miss.
Need Heap::need_of_host(Need need, const Stream& stream) {
  if (!pending_.empty()) {
    // For the frees that had no handle.
    if (stream.id != any_stream_id) order_.fence(need.timeline, stream.handle);
    collect();
  }
  need.timeline = idle_timeline;
  need.owner = any_stream_id;
  return need;
}

void Heap::free_later(Block* block, const Stream& stream) {
  if (main_.beyond_budget()) order_.anticipate_unreachable(slack_for(main_.account.peak));
  Pending pending{.block = block, .freed = {}, .others = marks_of_other_users(*block, stream)};
  if (block->shared) pending.holds = users_.at(block).holds;
  const Mark freed = pending.freed = order_.mark(timeline_of(stream), stream.handle, block->size);
  // A later event would also wait for work queued after the free.
  if (block->for_host) order_.fence_if_attached(freed.timeline);
  if (stream.id == any_stream_id || block->for_host ||
      (stream.id != block->stream && block->arena->strategy->binds_to_streams())) {
    pending.others.push_back(std::exchange(pending.freed, {}));
  }
  // Wherever a graph's buffer is freed, it goes back to the stream that was captured. Only a
  // capture into its own pool, which puts no hold on it, may take it over.
  if (stream.id != block->stream && (!stream.capturing || !pending.holds.empty())) {
    if (const TimelineId own = order_.find(block->stream); stays_with(own, *block->arena)) {
      pending.others.push_back(freed);
      pending.freed = order_.mark_remote(own, block->size);
    }
  }
  const bool waits = !pending.others.empty() || !pending.holds.empty();
  if (waits) pending_.push_back(std::move(pending));
  users_.erase(block);
  block->shared = false;
  take_back(block, stream);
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
  // If that stream is distrusted, it may be running on any other too.
  if (const Mark previous = block.mark(); order_.distrusted(previous.timeline) &&
                                          !order_.passed(previous) && stream.id != block.stream) {
    wait_for_stream({any_stream_id, &order_.device()});
  }
  wait_for_mark(block.mark());
  return marks;
}

// When a stream takes over after a long turn of another, most free memory is still the other's.
// Taking it in first lets the new stream choose from all of it, not scatter its blocks over scraps.
// The length of the turn pays for the events.
void Heap::note_turn(TimelineId timeline) {
  constexpr std::size_t long_turn = 64;
  ++turn_length_;
  const TimelineId previous = std::exchange(turn_, timeline);
  if (previous == timeline) return;
  const std::size_t length = std::exchange(turn_length_, 0);
  if (pacer_.wants_event_for_turn()) {
    order_.fence_if_attached(previous);
    order_.anticipate(timeline, Pacer::plenty_queued);
  }
  if (length < long_turn) return;
  order_.anticipate(timeline, slack_for(main_.account.peak));
  collect();
}

// The asking stream keeps its own blocks: they are of use to it as they are.
void Heap::collect_except(TimelineId own) {
  const auto count = static_cast<TimelineId>(order_.timeline_count());
  const bool draining =
      std::ranges::any_of(pools_, [](const auto& each) { return each.second.released; });
  for (TimelineId timeline = 1; timeline < count; ++timeline) {
    if (timeline != own || draining || !pending_.empty()) order_.poll(timeline);
  }
  for_each_arena([&](Arena& arena) {
    if (arena.released && arena.account.keeps_pages && order_.passed(arena.last_launch)) {
      stop_keeping_pages(arena);
    }
    for (TimelineId timeline = 1; timeline < count; ++timeline) {
      if (timeline == own || stays_with(timeline, arena)) continue;
      arena.strategy->make_idle(timeline, order_.passed_up_to(timeline));
    }
  });
  Tick progress = 0;
  for (TimelineId timeline = 1; timeline < count; ++timeline) progress += order_.reached(timeline);
  if (std::exchange(progress_, progress) == progress) return;
  std::erase_if(pending_, [&](const Pending& pending) {
    const auto reached = [&](Mark mark) { return mark.tick <= order_.reached(mark.timeline); };
    if (!pending.holds.empty() || !std::ranges::all_of(pending.others, reached)) return false;
    const Mark freed = pending.freed;
    const bool idle = order_.passed(freed) && !stays_with(freed.timeline, *pending.block->arena);
    reuse(pending.block, idle ? Mark{} : freed);
    return true;
  });
}

std::shared_ptr<Event> Heap::next_wait(Tick tick) {
  order_.fence_unreachable();
  collect();
  const Fence* next = nullptr;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    const Fence* fence = order_.oldest_fence(timeline);
    if (fence == nullptr || order_.reached(timeline) >= tick) continue;
    if (next == nullptr || fence->tick < next->tick) next = fence;
  }
  if (next == nullptr) return nullptr;
  ++books_.stats.counts.event_calls;
  return next->event;
}

void Heap::release(std::size_t keep, Release way) {
  order_.fence_distrusted(slack_for(main_.account.peak));
  collect();
  drain_released_pools();
  std::size_t cached = 0;
  for_each_arena([&](Arena& arena) { cached += arena.may_release() ? arena.account.cached() : 0; });
  std::size_t wanted = minus_or_zero(cached, keep);
  for_each_arena([&](Arena& arena) { release_from(arena, wanted, way); });
}

void Heap::trim(std::size_t keep) {
  release(keep);
  for_each_arena([](Arena& arena) {
    if (arena.may_release()) arena.strategy->release_addresses();
  });
  order_.retire_finished();
  pacer_.end_pause();
}

}  // namespace snug
