#include "features/spilling/spiller.hpp"

#include "base/text.hpp"

namespace snug::spilling {

Spiller::Spiller(const HeapLock& heap, const Settings& settings, const Outlook& outlook)
    : owner(heap.owner),
      heap_(*heap),
      memory_(heap.memory()),
      outlook_(outlook),
      debug_(settings.debug),
      relocator_(heap_, owner.memory(), owner.device()) {
  if (owner.strategy().name != StrategyName::paged) {
    fail(Cause::unsupported, "cannot spill on {}: it needs the paged strategy, and has {} ({})",
         owner.label(), name_of(owner.strategy().name), owner.strategy().reason);
  }
  if (!memory_.traits().can_alias) {
    fail(Cause::unsupported, "cannot spill on {}: its driver cannot map a page at two addresses",
         owner.label());
  }
  const std::size_t limit =
      std::min(settings.spill.value_or(0).of(owner.memory().host_total()), max_bytes);
  check_host_pages();
  heap_.overflow = {.limit = limit,
                    .margin = memory_.traits().mapping_margin,
                    .pages = &heap_.host_pages.emplace(owner.memory(), limit)};
  heap_.after_allocation = [this](Block* block) {
    report_on_failure([&] { after_allocation(block); });
  };
}

// Some containers and cards refuse them. A lack of memory just now tells nothing.
void Spiller::check_host_pages() {
  HostPages probe(owner.memory(), unlimited);
  const auto release = [&] { probe.release_spares(); };
  try {
    undo_on_failure(
        [&] {
          const PageHandle page = probe.take(memory_.traits().granularity);
          undo_on_failure([&] { probe.window(page); }, [&] { probe.give(page); });
          probe.give(page);
          release();
        },
        release);
  } catch (const Failure& failure) {
    if (failure.cause() == Cause::out_of_memory) return;
    fail(Cause::unsupported,
         "cannot spill on {}: its driver does not map host memory at device addresses ({}); leave "
         "the spill setting off",
         owner.label(), failure.what());
  }
}

bool Spiller::moves_pages() const {
  return outlook_.watched && outlook_.obstacle() == nullptr && !memory_.has_peers();
}

bool Spiller::overflow(const Demand& demand) {
  Overflow::Mode& mode = heap_.overflow.mode;
  const Overflow::Mode before = std::exchange(mode, Overflow::Mode::one_request);
  bool met = false;
  undo_on_failure([&] { met = demand.attempt(); }, [&] { mode = before; });
  mode = before;
  report_on_failure([&] { update(); });
  return met;
}

// Where no page moves, a host page must not serve the next buffer just because it is free. So a
// buffer there is pending until the device is done with it, and then its pages go.
void Spiller::after_allocation(Block* block) {
  if (heap_.overflow.mode == Overflow::Mode::open ||
      (heap_.stats.spilled.current() == 0 && !looking_))
    return;
  if (!moves_pages() && !heap_.order.captures.any()) {
    if (!block->arena->usage.pinned() && spilled_bytes_of(*block) > 0)
      heap_.pending.add_user(block, StreamName::all_of(heap_.order.streams.device()));
    if (!heap_.pending.frees().empty()) {
      heap_.order.fence_unreachable();
      heap_.collector.collect();
    }
    const std::size_t cached = heap_.stats.active.all.removed();
    if (std::exchange(cached_when_shed_, cached) != cached) heap_.arenas.release_spilled();
  }
  if (heap_.overflow.mode == Overflow::Mode::closed) update();
}

// Starts and ends what goes with spilled memory. Where pages move, only a calm ends it.
void Spiller::update(bool calmed) {
  Overflow& overflow = heap_.overflow;
  const bool spilled = heap_.stats.spilled.current() > 0;
  const bool was_open = overflow.mode == Overflow::Mode::open;
  const bool open = moves_pages() && (spilled || (was_open && !calmed));
  if (const bool looks = spilled || open || outlook_.is_recording(); looks != looking_) {
    looks ? uses_.start() : uses_.stop();
    looking_ = looks;
  }
  overflow.mode = open ? Overflow::Mode::open : Overflow::Mode::closed;
  if (open != was_open) {
    overflow.margin = memory_.traits().mapping_margin * (open ? margins_while_moving : 1);
    if (open) calm_.note_start(outlook_.launches, heap_.live.table.size());
    capacity_at_ = 0;
  }
  if (spilled) announce();
}

void Spiller::announce() {
  if (!std::exchange(announced_, true)) {
    std::fputs(
        fmt::format("snugalloc: {} is full at {}; spilling up to {} to the host, which slows "
                    "the job until it fits again\n",
                    owner.label(), format_size(heap_.stats.held.all.current()),
                    format_size(heap_.overflow.limit))
            .c_str(),
        stderr);
    outlook_.on_first_spill();
  }
  const char* obstacle =
      memory_.has_peers() ? "another device can reach them" : outlook_.obstacle();
  if (obstacle == nullptr || std::exchange(obstacle_told_, true)) return;
  std::fprintf(stderr, "snugalloc: the spilled pages of %s stay where they are: %s\n",
               owner.label().c_str(), obstacle);
}

Spiller::Need Spiller::note(const Launch& launch) {
  update();
  if (!looking_) return Need::nothing;
  const Uses::Named& named = uses_.find(launch);
  round_ = 0;
  for (Uses::Buffer* buffer : named.buffers) {
    heap_.observers.tell(buffer->block->arena->event(Change::touched, *buffer->block));
    if (buffer->rhythm.is_steady() && uses_.spilled_bytes(*buffer) > 0)
      round_ = std::max(round_, uses_.now() - buffer->rhythm.last_use());
  }
  if (named.buffers.empty() && named.graph_pools.empty()) {
    return may_come_back(named) ? Need::come_back : Need::nothing;
  }
  heap_.observers.tell({.change = Change::launched, .launch = &launch});
  growing_ = std::ranges::any_of(named.buffers, [&](Uses::Buffer* buffer) {
    return !buffer->rhythm.was_used() && uses_.spilled_bytes(*buffer) > 0;
  });
  uses_.note(named);
  if (heap_.overflow.mode != Overflow::Mode::open) return Need::nothing;
  return may_come_back(named) ? Need::come_back : need_of(launch, named);
}

// Coming back releases free pages, so it waits for a launch that reads none.
bool Spiller::may_come_back(const Uses::Named& named) {
  return heap_.overflow.mode == Overflow::Mode::open && has_room_again() && named.freed.empty();
}

bool Spiller::has_room_again() {
  const Time launches = outlook_.launches;
  if (capacity_at_ == 0 || launches - capacity_at_ >= launches_per_look_at_room) device_room();
  if (uses_.take_peak() > capacity_) calm_.note_crowding(launches);
  return calm_.has_lasted(launches);
}

std::size_t Spiller::device_room() {
  const std::size_t room = heap_.device_room(owner.memory().info().free);
  capacity_ = heap_.stats.held.all.current() + room;
  capacity_at_ = outlook_.launches;
  return room;
}

// In a loop over more than fits, each buffer that comes in pushes out one that is needed as soon.
// A kernel that streams is then better off where its data lies.
Spiller::Need Spiller::need_of(const Launch& launch, const Uses::Named& named) {
  if (launch.kind == Launch::Kind::transfer) return Need::nothing;
  const auto has_spilled = [](const Arena* arena) { return arena->usage.spilled() > 0; };
  if (std::ranges::any_of(named.graph_pools, has_spilled)) return Need::move;
  std::size_t spilled = 0;
  Time pause = long_rest;
  for (Uses::Buffer* buffer : named.buffers) {
    if (uses_.spilled_bytes(*buffer) == 0) continue;
    spilled += uses_.spilled_bytes(*buffer);
    pause = std::min(pause, buffer->rhythm.is_steady() ? buffer->rhythm.last_pause() : 0);
  }
  if (spilled == 0) return Need::nothing;
  if (pause == 0 || launch.kind != Launch::Kind::kernel) return Need::move;
  trial_ = {Streaming::signature_of(launch, named), spilled};
  const std::optional<bool> streams = streaming_.verdict(trial_.signature);
  if (streams == false) return Need::move;
  if (uses_.now() - surveyed_at_ >= std::max(life_of_a_survey, pause)) {
    longest_rest_ = device_room() >= tuning::largest_page
                        ? long_rest
                        : longest_rest(Survey(heap_, uses_, named, round_, debug_).tiles());
    surveyed_at_ = uses_.now();
  }
  if (longest_rest_ > 2 * pause) return Need::move;
  return streams ? Need::nothing : Need::trial;
}

void Spiller::fetch(Standstill& still, const Launch& launch, bool asked) {
  update();
  if (!looking_ || (asked ? memory_.has_peers() : !moves_pages())) return;
  const Uses::Named& named = uses_.find(launch);
  if (asked) uses_.note(named);
  const Survey survey(heap_, uses_, named, asked ? 0 : round_, debug_);
  const Wish wish{.room = device_room(),
                  .room_left = 0,
                  .batch = asked ? unlimited : batch_for(heap_.stats.held.all.current()),
                  .growing = growing_,
                  .spares_live = asked};
  const Plan plan = choose(survey.tiles(), wish);
  if (carry_out(still, survey, plan) && asked && !moves_pages()) shed(still);
}

bool Spiller::make_way(Standstill& still, std::size_t bytes) {
  if (!moves_pages()) return false;
  if (!looking_) uses_.start();
  looking_ = true;
  const Survey survey(heap_, uses_, {}, 0, debug_);
  const std::size_t room = device_room();
  const std::size_t held = heap_.stats.held.all.current();
  carry_out(still, survey, choose(survey.tiles(), {.room = room, .room_left = room + bytes}));
  return heap_.stats.held.all.current() < held;
}

void Spiller::come_back(Standstill& still) {
  if (!moves_pages() || !calm_.has_lasted(outlook_.launches) || !shed(still)) return;
  heap_.arenas.release_bytes(minus_or_zero(heap_.stats.spilled.current(), device_room()),
                             Release::all, nullptr);
  const Survey survey(heap_, uses_, {}, 0, debug_);
  const Wish wish{.room = device_room(), .batch = unlimited, .spares_live = true};
  if (carry_out(still, survey, choose(survey.tiles(), wish))) shed(still);
  if (heap_.stats.spilled.current() > 0) calm_.note_failure(outlook_.launches);
  update(/*calmed=*/true);
}

// Releases the free host pages.
bool Spiller::shed(Standstill& still) {
  if (!still.wait()) return false;
  for (const Tick now = heap_.order.now();;) {
    const std::shared_ptr<Event> event = heap_.collector.next_wait(now, Blocking::no);
    if (!event || !event->wait_until(still.deadline())) break;
  }
  heap_.arenas.release_spilled();
  update();
  return true;
}

bool Spiller::carry_out(Standstill& still, const Survey& survey, const Plan& plan) {
  if (plan.empty() || !still.wait()) return false;
  Moves moves{.needed = [&](Address view) { return survey.is_needed(view); }};
  for (const Tile* tile : plan.out) moves.out.push_back(survey.prepare(*tile));
  for (const Tile* tile : plan.in) moves.in.push_back(survey.prepare(*tile));
  Counts& counts = heap_.stats.counts;
  const Counts before = counts;
  Streams& streams = owner.device().streams();
  const Streaming::Duration start = streams.clock();
  const auto finish = [&] {
    uses_.recount();
    surveyed_at_ = 0;
    ++counts.moves;
    heap_.observers.tell({.change = Change::moved,
                          .bytes = counts.moved_in - before.moved_in,
                          .bytes_out = counts.moved_out - before.moved_out});
    heap_.arenas.for_each([&](Arena& arena) {
      if (Paged* paged = arena.strategy->paged()) torn_ = torn_ || paged->pages().is_torn();
    });
  };
  undo_on_failure([&] { relocator_.run(moves); }, finish);
  finish();
  streaming_.note_move(counts.moved_in - before.moved_in, streams.clock() - start);
  update();
  return true;
}

void Spiller::mend() {
  heap_.arenas.for_each([](Arena& arena) {
    if (Paged* paged = arena.strategy->paged()) paged->pages().mend();
  });
  torn_ = false;
}

}  // namespace snug::spilling
