#include "features/spilling/spiller.hpp"

#include "base/program_clock.hpp"
#include "base/text.hpp"

namespace snug::spilling {

Spiller::Spiller(const HeapLock& heap, const Settings& settings, const Outlook& outlook,
                 WorkGate& gate)
    : owner(heap.owner),
      heap_(*heap),
      memory_(heap.memory()),
      outlook_(outlook),
      looking_(gate),
      policy(heap_, owner.memory(), uses_, outlook.launches, settings.debug),
      exchange(heap_, owner, gate) {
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
  heap_.overflow = {.limit = limit,
                    .margin = memory_.traits().mapping_margin,
                    .pages = &heap_.host_pages.emplace(owner.memory(), limit)};
  check_host_pages();
  heap_.after_allocation = [this](Block* block) {
    report_on_failure([&] { after_allocation(block); });
  };
}

// Some containers and cards refuse them. A lack of memory just now tells nothing.
void Spiller::check_host_pages() {
  HostPages& probe = *heap_.overflow.pages;  // What cannot be released now goes with the heap.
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
  undo_on_failure([&] { met = demand.attempt(); },
                  [&] {
                    mode = before;
                    update();
                  });
  mode = before;
  report_on_failure([&] { update(); });
  // They may be most of the host's memory, and the program may well go on with less.
  if (!met) report_on_failure([&] { heap_.overflow.pages->release_spares(); });
  return met;
}

// Where no page moves, a host page must not serve the next buffer just because it is free. So a
// buffer there is pending until the device is done with it, and then its pages go.
void Spiller::after_allocation(Block* block) {
  if (heap_.overflow.mode == Overflow::Mode::moving ||
      (heap_.stats.spilled.current() == 0 && !looking_))
    return;
  if (!moves_pages() && !heap_.order.captures.any()) {
    const ProgramClock::Pause held_up;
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

void Spiller::look(bool looks) {
  if (looks == is_looking()) return;
  looks ? uses_.start() : uses_.stop();
  looking_.set(looks);
}

// Starts and ends what goes with spilled memory. Where pages move, only a calm ends it.
void Spiller::update(bool calmed) {
  Overflow::Mode& mode = heap_.overflow.mode;
  const bool spilled = heap_.stats.spilled.current() > 0;
  const bool was_moving = mode == Overflow::Mode::moving;
  const bool moving = (spilled || (was_moving && !calmed)) && moves_pages();
  look(spilled || moving || expects_neighbour_ || outlook_.is_recording());
  if (!expects_neighbour_) uses_.take_remembered();
  has_spilled_.store(spilled && moving, std::memory_order_relaxed);
  mode = moving ? Overflow::Mode::moving : Overflow::Mode::closed;
  if (moving && !was_moving) policy.start();
  if (spilled) announce();
  // Until then, no thread looks after them.
  if (!announced_) heap_.overflow.pages->release_spares();
}

void Spiller::announce() {
  if (!std::exchange(announced_, true)) {
    const std::string limit = format_size(heap_.overflow.limit);
    const std::string line =
        takes_turns() ? fmt::format(
                            "another process needs {}; spilling up to {} to the host, which comes "
                            "back as this one needs it",
                            owner.label(), limit)
                      : fmt::format(
                            "{} is full at {}; spilling up to {} to the host, which slows the job "
                            "until it fits again",
                            owner.label(), format_size(heap_.stats.held.all.current()), limit);
    std::fprintf(stderr, "snugalloc: %s\n", line.c_str());
    outlook_.on_first_spill();
  }
  const char* obstacle =
      memory_.has_peers() ? "another device can reach them" : outlook_.obstacle();
  if (obstacle == nullptr || std::exchange(obstacle_told_, true)) return;
  std::fprintf(stderr, "snugalloc: the spilled pages of %s stay where they are: %s\n",
               owner.label().c_str(), obstacle);
}

Step Spiller::note(const Launch& launch) {
  update();
  if (!looking_) return Step::none;
  const Uses::Named& named = uses_.find(launch);
  if (outlook_.is_recording() && !named.empty()) {
    for (const Uses::Buffer* buffer : named.buffers) {
      heap_.observers.tell(buffer->block->arena->event(Change::touched, *buffer->block));
    }
    heap_.observers.tell({.change = Change::launched, .launch = &launch});
  }
  return policy.step_for(launch, named);
}

bool Spiller::move(Standstill& still, const Uses::Named& named, const Wish& wish) {
  const Survey survey = policy.survey(named);
  std::optional<Exchange::Outcome> outcome;
  undo_on_failure(
      [&] { outcome = exchange.carry_out(still, survey, choose(survey.tiles(), wish)); },
      [&] { update(); });
  if (outcome) policy.note_move(outcome->fetched, outcome->took, outcome->is_stuck);
  update();
  return outcome && !outcome->is_stuck;
}

void Spiller::fetch(Standstill& still, const Launch& launch) {
  update();
  if (looking_ && moves_pages()) move(still, uses_.find(launch), policy.wish_of_a_launch());
}

void Spiller::make_resident(Standstill& still, std::span<const Address> pointers) {
  update();
  if (!looking_ || memory_.has_peers()) return;
  if (const char* obstacle = outlook_.obstacle())
    fail(Cause::unsupported, "cannot move pages: {}", obstacle);
  const Uses::Named& named = uses_.find({.words = pointers});
  uses_.note(named);
  move(still, named, policy.wish_for_all());
}

bool Spiller::make_way(Standstill& still, std::size_t bytes, std::optional<PoolId> lender) {
  // A hopeless request is not worth emptying the device for.
  const std::size_t at_hand = policy.device_room() + heap_.arenas.kept();
  const std::size_t on_host = heap_.overflow.limit - heap_.stats.spilled.current();
  if (!moves_pages() || (lender && minus_or_zero(bytes, at_hand) > on_host)) return false;
  look(true);
  const Arena* arena =
      lender == no_pool ? &heap_.arenas.main : heap_.arenas.find(lender.value_or(no_pool));
  return move(still, uses_.freed_since_launch(), policy.wish_for_room(bytes, arena));
}

bool Spiller::expect_neighbour() {
  if (!moves_pages()) return false;
  look(true);
  uses_.remember_frees();
  expects_neighbour_ = true;
  return true;
}

void Spiller::make_way_for_neighbour(Standstill& still, std::size_t bytes) {
  std::optional<std::vector<Span>> freed = uses_.take_remembered();
  if (!freed || !moves_pages()) return;
  takes_turns_until_ = Deadline::clock::now() + longest_turn;
  move(still, {.freed = std::move(*freed)},
       {.host_spares = heap_.overflow.pages->count_spares(), .room_left = bytes});
}

Spiller::Need Spiller::need() {
  const std::size_t spilled = heap_.stats.spilled.current();
  if (spilled == 0 || !moves_pages() || policy.leaves_room_alone()) return {};
  const std::size_t room = policy.device_room();
  const std::size_t allowed = minus_or_zero(heap_.limits.hard, heap_.stats.held.all.current());
  // Its cache counts as room, since a move releases that.
  const std::size_t wanted = minus_or_zero(spilled + room_to_work, heap_.stats.cached());
  return {minus_or_zero(std::min(wanted, allowed), room), room >= std::min(spilled, least_taken),
          takes_turns()};
}

bool Spiller::take_room(Standstill& still, const Launch& launch) {
  update();
  if (!looking_ || !moves_pages()) return false;
  const std::size_t before = heap_.stats.spilled.current();
  move(still, {.freed = uses_.find(launch).freed}, policy.wish_for_all());
  update(/*calmed=*/true);
  return heap_.stats.spilled.current() < before;
}

void Spiller::come_back(Standstill& still) {
  if (!moves_pages() || !policy.is_calm()) return;
  if (heap_.stats.spilled.current() > 0) {
    if (!exchange.settle(still)) return;
    const bool has_temporaries = !uses_.just_freed().empty();
    // A move leaves alone the cache of pools that stay. A pool's own function must not run while
    // work is stopped.
    heap_.arenas.for_each([&](Arena& arena) {
      if (arena.usage.spill != Spill::never || arena.plan.own_memory || !arena.may_release() ||
          has_temporaries)
        return;
      const std::size_t lack = minus_or_zero(heap_.stats.spilled.current(), policy.device_room());
      arena.strategy->release(minus_or_zero(arena.usage.cached(), lack), Release::all);
    });
    move(still, {}, policy.wish_for_all());
  }
  if (heap_.stats.spilled.current() > 0) policy.calm.note_failure(outlook_.launches);
  update(/*calmed=*/true);
}

}  // namespace snug::spilling
