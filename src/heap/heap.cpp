#include "heap/heap.hpp"

#include "base/program_clock.hpp"

namespace snug {

Heap::Heap(Memory& memory, Streams& streams, StrategyName strategy, const Poison* poison)
    : order(
          streams, stats.counts,
          [this](std::size_t count) {
            arenas.for_each([&](Arena& arena) { arena.strategy->add_timelines(count); });
          },
          [this] { collector.collect(); }),
      arenas(*this, memory, order, strategy, poison),
      paged_(dynamic_cast<Paged*>(arenas.main.strategy.get())) {
  devices = [&streams] { return std::vector{&streams}; };
}

Heap::~Heap() {
  report_on_failure([&] { close(); });
}

void Heap::close() {
  if (std::exchange(closed_, true)) return;
  std::exchange(observers, {}).tell({Change::closing});
  // Any stream of this device may be using a live block, and the recorded ones of other devices.
  if (live.table.size() > 0 || !arenas.pools.empty()) {
    order.mark_remote({any_stream_id, &order.streams.device()}, 0);
  }
  pending.mark_all_users();
  while (const auto event = collector.next_wait(order.now())) event->wait();
  for (TimelineId timeline = 1; timeline < order.timeline_count(); ++timeline) {
    if (order.finished(timeline)) continue;
    fail(Cause::unsupported, "cannot give memory back while a stream is capturing a graph");
  }
  arenas.close();
  if (host_pages) host_pages->release_spares();
}

Address Heap::allocate(const Request& request, std::string& refusal,
                       std::shared_ptr<Event>* pause) {
  Arena& arena = request.pool == no_pool ? arenas.main : arenas.open_for(request);
  const Need need = need_of(request);
  live.table.reserve();
  const auto take = [&] { return arena.strategy->take(need); };
  if (Block* block = take()) return hand_out(arena, block, request);
  const ProgramClock::Pause held_up;
  Block* block = lockstep.take(arena, need, request.stream, /*lacking=*/false, take);
  if (block == nullptr) block = supplier.supply(arena, need, request.stream, refusal, pause);
  if (block == nullptr) block = lockstep.take(arena, need, request.stream, /*lacking=*/true, take);
  return block != nullptr ? hand_out(arena, block, request) : 0;
}

Address Heap::allocate_at(const Request& request, Address address) {
  Arena& arena = arenas.open_for(request);
  if (!arena.usage.pinned()) {
    fail(Cause::invalid_argument,
         "cannot allocate at an address in pool {}: it does not keep its pages", request.pool);
  }
  // Only these bytes will do, so their free must be seen however little is pending.
  if (request.order == Order::idle) collector.collect();
  const Need need = need_of(request);
  live.table.reserve();
  const auto take = [&] { return arena.strategy->take_at(address, need); };
  Block* block = take();
  if (block == nullptr) block = lockstep.take(arena, need, request.stream, /*lacking=*/true, take);
  return block != nullptr ? hand_out(arena, block, request) : 0;
}

Need Heap::need_of(const Request& request) {
  const Stream& stream = request.stream;
  const TimelineId timeline = order.enter(stream);
  // A block's stream is remembered by its id alone, as one of this device.
  if (!order.streams.on_own_device(timeline)) {
    fail(Cause::invalid_argument, "cannot allocate on stream {}: it belongs to another device",
         stream.handle);
  }
  const std::size_t size = align_up(request.size, min_alignment);
  const Zone zone = zone_of(request.size);
  if (request.order == Order::stream) {
    if (zone == Zone::large) note_turn(timeline);
    return {size, request.alignment, zone, timeline, stream.id};
  }
  // Such blocks come back only by being collected, so that comes first, not on a miss.
  if (request.order == Order::host ? !pending.frees().empty() : collector.is_due()) {
    // For the frees that had no handle.
    if (stream.id != any_stream_id) order.fence(timeline, stream.handle);
    collector.collect();
  }
  return {size,          request.alignment, zone,
          idle_timeline, any_stream_id,     request.order == Order::host};
}

// When a stream takes over after a long turn of another, most free memory is still the other's.
// Taking it in first lets the new stream choose from all of it, not scatter its blocks over scraps.
void Heap::note_turn(TimelineId timeline) {
  ++turn_length_;
  const TimelineId previous = std::exchange(turn_, timeline);
  if (previous == timeline) return;
  const std::size_t length = std::exchange(turn_length_, 0);
  pacer.note_turn(previous, timeline);
  if (length < tuning::long_turn) return;
  order.anticipate(timeline, arenas.main.budget.slack());
  collector.collect();
}

Address Heap::hand_out(Arena& arena, Block* block, const Request& request) {
  const Stream& stream = request.stream;
  block->needs_idle = request.order != Order::stream;
  block->hooked = false;
  block->per_thread = stream.per_thread;
  block->recyclable = stream.recyclable && !order.streams[order.timeline_of(stream)].attached;
  meter.count(arena, [&] { live.add(arena, block, request.size, stream.id); });
  if (observers.any()) observers.tell(arena.event(Change::allocated, *block, request));
  if (after_allocation) after_allocation(block);
  return block->address;
}

void Heap::free(Block* block, const Stream& stream) {
  const TimelineId timeline = order.enter(stream);
  Arena& arena = *block->arena;
  std::optional<Mark> mark;
  if (block->shared || block->needs_idle || block->stream != stream.id) {
    const Budget& budget = arenas.main.budget;
    if (budget.exceeded()) order.anticipate_unreachable(budget.slack());
    mark = pending.add(block, arena.usage, stream,
                       {arena.strategy->binds_to_streams(), arena.usage.pinned(),
                        arena.in_lockstep() && !block->needs_idle});
  } else {
    mark = order.mark(timeline, stream.handle, block->size);
  }
  retire(block, stream, mark);
}

// With no mark, the block is pending.
void Heap::retire(Block* block, const Stream& stream, std::optional<Mark> mark) {
  Arena& arena = *block->arena;
  const bool counted = !arena.asleep() || planted("free_in_sleep_counted_again");
  meter.count(arena, [&] { live.remove(arena, block, counted); });
  block->state = BlockState::pending;
  tell(Change::freed, *block, stream);
  if (mark) collector.reuse(block, *mark);
}

void Heap::free_on_own_stream(Block* block, const std::optional<Stream>& stream) {
  Stream freeing{.id = block->stream};
  if (block->recyclable) {
    freeing.id = any_stream_id;
  } else if (stream && stream->id == block->stream) {
    freeing = *stream;
  } else {
    // With no handle to ask for its device, the stream must have a timeline beforehand.
    order.streams.find_or_add(block->stream);
  }
  free(block, freeing);
}

void Heap::free_device_synced(Block* block) {
  // Such a buffer goes to nobody before the device is done with it, so its stream is not affected.
  if (block->needs_idle || block->recyclable) {
    free(block, {.id = any_stream_id});
  } else {
    order.sync_with_device(block->stream);
    free_on_own_stream(block);
  }
}

void Heap::free_unused(Block* block) {
  if (!block->needs_idle) {
    free_device_synced(block);
  } else {
    free_after_other_users(block);
  }
}

void Heap::free_after_own_device(Block* block) {
  pending.drop_streams(block, order.streams.device());
  free_after_other_users(block);
}

void Heap::free_after_other_users(Block* block) {
  const bool idle = pending.add_unused(block, block->arena->usage);
  retire(block, {.id = block->stream}, idle ? std::optional(Mark{}) : std::nullopt);
}

void Heap::record_stream(Block* block, const Stream& stream) {
  const TimelineId timeline = order.enter(stream);
  StreamName name = order.streams.name_of(stream);
  // By the time of the free, the id may be another stream's.
  if (stream.recyclable && !order.streams[timeline].attached)
    name = StreamName::all_of(*name.device);
  pending.add_user(block, name);
  tell(Change::used, *block, stream);
  // The stream is alive now: a chance to cover the earlier frees that wait for it.
  if (stream.handle != nullptr) order.fence(timeline, stream.handle);
}

void Heap::record_name(Block* block, const StreamName& name) {
  pending.add_user(block, name);
  tell(Change::used, *block, {.id = name.id});
}

void Heap::list_hot(HotLines& lines) const {
  arenas.main.strategy->list_hot(lines);
  live.table.list_hot(lines);
  order.list_hot(lines);
  for (const ZonedCounter* each : {&stats.live, &stats.allocated, &stats.active, &stats.buffers}) {
    lines.add(each->all, each->by_zone[Zone::small]);
  }
  const Usage& usage = arenas.main.usage;
  lines.add(stats.counts.allocations, stats.counts.frees, usage.allocated, usage.peak,
            turn_length_);
}

void Heap::tell(Change change, const Block& block, const Stream& stream) {
  if (observers.any()) observers.tell(block.arena->event(change, block, {.stream = stream}));
}

void Heap::release(std::size_t keep, Release how) {
  order.fence_device_synced(arenas.main.budget.slack());
  collector.collect();
  arenas.release(keep, how);
}

void Heap::tidy() {
  arenas.for_each([](Arena& arena) {
    if (arena.may_release()) arena.strategy->release_addresses();
  });
  order.retire_finished();
  pacer.end_pause();
}

}  // namespace snug
