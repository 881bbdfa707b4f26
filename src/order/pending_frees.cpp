#include "order/pending_frees.hpp"

#include "base/check.hpp"

namespace snug {

namespace {

template <typename Value>
void add_once(std::vector<Value>& all, const Value& value) {
  if (std::ranges::find(all, value) == all.end()) all.push_back(value);
}

}  // namespace

Users& PendingFrees::users_of(Block* block) {
  Users& users = users_[block];
  block->shared = true;
  return users;
}

// Nobody says when a stream is destroyed, so a long list gives up those that may have been.
void PendingFrees::add_user(Block* block, const StreamName& name) {
  constexpr std::size_t long_list = 32;
  std::vector<StreamName>& names = users_of(block).streams;
  add_once(names, name);
  if (names.size() < long_list) return;
  std::vector<StreamName> fewer;
  for (const StreamName& each : names) {
    const bool lives = order_.streams.attached_handle(each.id).has_value();
    add_once(fewer, lives ? each : StreamName::all_of(*each.device));
  }
  names = std::move(fewer);
}

void PendingFrees::add_work(Block* block, const Stream& stream, Streams& device) {
  const TimelineId timeline = order_.enter(stream, device);
  std::vector<Mark>& work = users_of(block).work;
  std::erase_if(work, [&](Mark mark) { return order_.passed(mark); });
  work.reserve(work.size() + 1);
  const Mark mark = order_.mark(timeline, nullptr, 0);
  // Not left to `mark`, which would take another device's default stream for a missing handle.
  if (!order_.streams[timeline].attached) order_.fence(timeline, stream.handle);
  std::erase_if(work, [&](Mark earlier) { return earlier.timeline == timeline; });
  work.push_back(mark);
}

// In its own pool, a block of a captured stream stays with that stream, whose order protects it.
void PendingFrees::hold_for_graphs(Block* block, PoolId pool) {
  for (const Capture& capture : order_.captures.open()) {
    // The release of a pool waits for the launches on each arena's own device only.
    const bool own = capture == Capture{pool, &order_.streams.device()};
    const TimelineId timeline = order_.streams.find(block->stream);
    if (own && order_.captures.took_part(timeline)) {
      order_.captures.note(timeline, capture.pool);
      continue;
    }
    add_once(users_of(block).holds, {capture.pool, capture.device});
  }
}

// A graph's last launch may still be running, on any stream of its device.
void PendingFrees::drop_hold(HoldId id) {
  const auto drop = [&](std::vector<Hold>& holds, const auto& wait_for) {
    for (const Hold& hold : holds) {
      if (hold.id == id && hold.device != nullptr) wait_for(StreamName::all_of(*hold.device));
    }
    std::erase_if(holds, [&](const Hold& hold) { return hold.id == id; });
  };
  progress_.reset();
  for (auto& each : users_) {
    drop(each.second.holds, [&](StreamName name) { add_once(each.second.streams, name); });
  }
  for (Free& free : frees_) {
    if (free.holds.empty()) continue;
    drop(free.holds, [&](StreamName name) {
      free.events.reserve(free.others.size() + 1);
      free.others.push_back(order_.mark_remote(name, free.block->size));
      free.events.resize(free.others.size());
    });
    if (free.holds.empty()) free.usage->awaited += free.block->size;
  }
}

void PendingFrees::drop_streams(Block* block, const Streams& device) {
  if (!block->shared) return;
  std::erase_if(users_.at(block).streams,
                [&](const StreamName& name) { return name.device == &device; });
}

void PendingFrees::stop_counting_on(const StreamName& name) {
  for (auto& [block, users] : users_) {
    std::ranges::replace(users.streams, name, StreamName::all_of(*name.device));
  }
}

std::optional<Mark> PendingFrees::add(Block* block, Usage& usage, const Stream& stream,
                                      Affinity affinity) {
  Free free{
      .block = block, .usage = &usage, .freed = {}, .others = marks_of_other_users(*block, stream)};
  if (block->shared) free.holds = users_.at(block).holds;
  const Mark freed = free.freed =
      order_.mark(order_.timeline_of(stream), stream.handle, block->size);
  // A later event would also wait for work queued after the free.
  if (block->needs_idle) order_.fence_if_attached(freed.timeline);
  const bool elsewhere = stream.id != block->stream;
  if (stream.id == any_stream_id || (block->needs_idle && !planted("host_does_not_wait")) ||
      (elsewhere && affinity.all)) {
    free.others.push_back(std::exchange(free.freed, {}));
  }
  // Wherever a graph's buffer is freed, it goes back to the stream that was captured. Only a
  // capture into its own pool, which puts no hold on it, may take it over.
  const bool held = !free.holds.empty() && !planted("output_follows_the_graph_that_frees_it");
  if (elsewhere && (!stream.capturing || held) && affinity.of_captured_streams &&
      order_.captures.took_part(order_.streams.find(block->stream))) {
    free.others.push_back(freed);
    free.freed = order_.mark_remote({block->stream, &order_.streams.device()}, block->size);
  }
  if (affinity.lockstep && !planted("registered_pool_follows_the_device")) {
    free.holds.push_back({usage.pool()});
    for (const Mark mark : free.others) free.events.push_back(order_.event_for(mark));
  }
  return keep_if_waiting(std::move(free)) ? std::nullopt : std::optional(freed);
}

bool PendingFrees::add_unused(Block* block, Usage& usage) {
  Free free{.block = block, .usage = &usage};
  if (block->shared) {
    const Users& users = users_.at(block);
    free.holds = users.holds;
    std::ranges::copy_if(users.work, std::back_inserter(free.others),
                         [&](Mark mark) { return !order_.passed(mark); });
    for (const StreamName& name : users.streams) {
      free.others.push_back(order_.mark_remote(name, block->size));
    }
  }
  return !keep_if_waiting(std::move(free));
}

bool PendingFrees::keep_if_waiting(Free free) {
  Block* block = free.block;
  Usage& usage = *free.usage;
  const bool waits = !free.others.empty() || !free.holds.empty();
  if (waits && frees_.emplace_back(std::move(free)).holds.empty()) usage.awaited += block->size;
  users_.erase(block);
  block->shared = false;
  return waits;
}

// What a free on `stream` does not cover.
std::vector<Mark> PendingFrees::marks_of_other_users(const Block& block, const Stream& stream) {
  std::vector<Mark> marks;
  const auto wait_for_stream = [&](const StreamName& name) {
    if (name.id == stream.id || planted("recorded_stream_ignored")) return;
    marks.push_back(order_.mark_remote(name, block.size));
  };
  const auto wait_for_mark = [&, own = order_.timeline_of(stream)](Mark mark) {
    if (!mark.usable_on(own) && !order_.passed(mark)) marks.push_back(mark);
  };
  if (block.shared) {
    const Users& users = users_.at(&block);
    std::ranges::for_each(users.streams, wait_for_stream);
    if (!planted("queued_copy_ignored")) std::ranges::for_each(users.work, wait_for_mark);
  }
  // The caller passed the handle that the block was allocated with, and may think it the same
  // stream.
  Streams* device = &order_.streams.device();
  if (block.per_thread && stream.per_thread) wait_for_stream({block.stream, device});
  // The memory's previous user may still be running on the stream that allocated the block.
  // If that stream is device-synchronised, it may be running on any other too.
  const Mark previous = block.mark();
  if (order_.streams[previous.timeline].device_synced && !order_.passed(previous) &&
      stream.id != block.stream) {
    wait_for_stream({any_stream_id, device});
  }
  if (!planted("previous_user_ignored")) wait_for_mark(previous);
  return marks;
}

void PendingFrees::collect(const std::function<void(Block*, Mark)>& reuse) {
  Tick progress = 0;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    progress += order_.reached(timeline);
  }
  if (std::exchange(progress_, progress) == progress) return;
  const auto reached = [&](Mark mark) { return mark.tick <= order_.reached(mark.timeline); };
  std::erase_if(frees_, [&](const Free& free) {
    if (!free.holds.empty() && !planted("hold_ignored")) return false;
    if (!std::ranges::all_of(free.others, reached)) return false;
    if (free.holds.empty()) free.usage->awaited -= free.block->size;
    reuse(free.block, free.freed);
    return true;
  });
}

void PendingFrees::mark_all_users() {
  const auto mark_graphs = [&](const std::vector<Hold>& holds) {
    for (const Hold& hold : holds) {
      if (hold.device != nullptr) order_.mark_remote(StreamName::all_of(*hold.device), 0);
    }
  };
  for (const auto& [block, users] : users_) {
    for (const StreamName& name : users.streams) order_.mark_remote(name, 0);
    mark_graphs(users.holds);
  }
  for (const Free& free : frees_) mark_graphs(free.holds);
}

}  // namespace snug
