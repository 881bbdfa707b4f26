#include "features/spilling/spilling.hpp"

#include "runtime/launch_grace.hpp"

namespace snug::spilling {

Spilling::Spilling(Runtime& runtime, Graphs& graphs, const std::atomic<bool>& is_recording)
    : runtime_(runtime), traffic_{runtime, graphs, {}, {}}, outlook_{is_recording} {
  if (!runtime.settings.spill) return;
  if (!runtime.backend->has_host_pages()) {
    fail(Cause::unsupported,
         "cannot spill on the {} backend: only cuda and sim map host memory at device addresses; "
         "leave the spill setting off",
         runtime.backend->name());
  }
  spillers_.resize(static_cast<std::size_t>(runtime.backend->device_count()));
  outlook_.on_first_spill = [this] { worker_.set_period(life_of_a_spare / 2); };
  runtime.reclaimer().add(Stage::moves, [this](const Demand& demand) {
    return demand.size > 0 && demand.heap->overflow.mode == Overflow::Mode::moving &&
           make_way_for(demand);
  });
  runtime.reclaimer().add(Stage::spill, [this](const Demand& demand) {
    const LockedHeap& owner = demand.heap.owner;
    return owner.kind() == Kind::device &&
           (make_way_for(demand) || spiller_of(owner.index())->overflow(demand));
  });
}

void Spilling::heap_started(LockedHeap& heap) {
  if (!is_on() || heap.kind() != Kind::device) return;
  spillers_.at(static_cast<std::size_t>(heap.index())) =
      std::make_unique<Spiller>(HeapLock(heap), runtime_.settings, outlook_, traffic_.gate);
}

Spiller* Spilling::spiller_of(int index) const {
  if (!is_on() || runtime_.heaps.find(index) == nullptr) return nullptr;
  return spillers_.at(static_cast<std::size_t>(index)).get();
}

template <typename Visit>
void Spilling::for_each_spiller(const Visit& visit) const {
  for (int index = 0; std::cmp_less(index, spillers_.size()); ++index) {
    if (Spiller* spiller = spiller_of(index)) visit(*spiller);
  }
}

// A new buffer is about to be used, so it gets the place of those that are not.
bool Spilling::make_way_for(const Demand& demand) {
  const int index = demand.heap.owner.index();
  // Another thread may take the room first.
  constexpr int most_tries = 8;
  for (int tries = 0; tries < most_tries && spiller_of(index)->moves_pages(); ++tries) {
    bool made = false;
    demand.heap.without_lock([&] { made = make_way(index, demand.size, demand.lender); });
    if (!made) break;
    if (demand.attempt()) return true;
  }
  return false;
}

bool Spilling::count_launch() {
  outlook_.count_launch();
  if (!outlook_.watched.load(std::memory_order_relaxed)) outlook_.watched = true;
  bool looking = outlook_.is_recording();
  for_each_spiller([&](const Spiller& spiller) { looking = looking || spiller.is_looking(); });
  return looking;
}

void Spilling::expose(LockedHeap& locked, Span bytes) {
  const HeapLock heap(locked);
  const Block* block = heap->live.table.find_around(bytes.address);
  heap->arenas.for_each([&](Arena& arena) {
    Paged* paged = arena.strategy->paged();
    if (paged == nullptr) return;
    const auto fix = [&](const Page& page, Address /*view*/) {
      paged->pages().expose(page.address);
    };
    paged->for_each_page_under(bytes, fix);
    if (block != nullptr) paged->for_each_page_under({block->address, block->size}, fix);
  });
}

void Spilling::look_for_obstacles() const {
  if (const auto look = outlook_.look_for_obstacles.load()) look();
}

template <typename Work>
void Spilling::try_standstill(Spiller& spiller, const Work& work) noexcept {
  if (!runtime_.lifecycle.may_call_driver() || Callout::within_any()) return;
  try {
    if (!traffic_.backoff.is_over()) return;
    look_for_obstacles();
    Standstill still(traffic_, spiller.owner);
    if (still.holds()) work(still);
  } catch (const std::exception& error) {
    traffic_.backoff.note_timeout();
    report_on_failure([&] { fail(Cause::driver, "cannot move pages just now: {}", error.what()); });
  }
}

bool Spilling::make_way(int index, std::size_t bytes, std::optional<PoolId> lender) {
  bool made = false;
  Spiller* spiller = spiller_of(index);
  if (spiller == nullptr || !outlook_.watched) return false;
  try_standstill(*spiller,
                 [&](Standstill& still) { made = spiller->make_way(still, bytes, lender); });
  return made;
}

// The program has not asked for this, and may be between a temporary's free and its launch. So the
// heap is watched for a moment first.
Spilling::Way Spilling::make_way_for_neighbour(int index, std::size_t bytes,
                                               std::optional<Time> idle_at) {
  Spiller* spiller = spiller_of(index);
  const auto is_willing = [&] {
    return !idle_at || (outlook_.launches == idle_at && traffic_.gate.is_empty() &&
                        runtime_.reclaimer().held_up_launches == 0);
  };
  if (spiller == nullptr || !is_willing()) return {};
  look_for_obstacles();
  {
    HeapLock heap(spiller->owner, std::defer_lock);
    if (!lock_by(heap, Deadline::clock::now() + looking_deadline) || !spiller->expect_neighbour())
      return {};
  }
  const bool may_move =
      let_launches_follow(spiller->owner, Deadline::clock::now() + looking_deadline);
  Way way;
  if (may_move && is_willing()) {
    try_standstill(*spiller, [&](Standstill& still) {
      if (idle_at && (outlook_.launches != idle_at || !still.finds_quiet())) return;
      const Counter& held = still.heap->stats.held.all;
      const std::size_t before = held.current();
      spiller->make_way_for_neighbour(still, bytes);
      if (!idle_at) spiller->policy.leave_room_alone();
      way = {before, minus_or_zero(before, held.current()),
             traffic_.gate.is_awaited() || spiller->owner.mutex().claimed()};
    });
  }
  spiller->stop_expecting();
  return way;
}

void Spilling::make_resident(int index, std::span<const Address> pointers) {
  LockedHeap& locked = runtime_.heaps.at(index);
  if (runtime_.is_reentered()) refuse_reentry();
  mend();
  {
    const HeapLock heap(locked);
    for (const Address address : pointers) {
      if (heap->live.table.find_around(address) != nullptr) continue;
      fail(Cause::invalid_pointer, "cannot make {} resident: it is in no live buffer on {}",
           to_pointer(address), locked.label());
    }
    if (heap->stats.spilled.current() == 0) return;
  }
  look_for_obstacles();
  Standstill still(traffic_, locked);
  if (still.holds()) spiller_of(index)->make_resident(still, pointers);
  if (still.state() == Standstill::State::refused) {
    fail(Cause::unsupported,
         "cannot move pages while a graph is being captured or a device is being reset");
  }
  if (still.state() == Standstill::State::late) {
    fail(Cause::unsupported, "cannot move pages: queued work did not finish within {} seconds",
         move_deadline.count());
  }
}

void Spilling::mend() {
  try {
    for_each_spiller([](Spiller& spiller) {
      if (!spiller.exchange.is_torn()) return;
      // The thread may have the heap's lock already.
      if (Callout::within_any()) fail(Cause::unsupported, "a pool's own function cannot mend that");
      const HeapLock heap(spiller.owner);
      spiller.exchange.mend();
    });
  } catch (const Failure& failure) {
    fail(failure.cause(), "a move has left buffers unmapped, with their contents whole: {}",
         failure.what());
  }
}

void Spilling::release_old_spares() {
  for_each_spiller([&](const Spiller& spiller) {
    if (!runtime_.lifecycle.may_call_driver()) return;
    HeapLock heap(spiller.owner, std::try_to_lock);
    if (!heap || spiller.takes_turns()) return;
    HostPages& pages = *heap->overflow.pages;
    pages.withdraw_spares(Deadline::clock::now() - life_of_a_spare);
    heap.without_lock([&] { report_on_failure([&] { pages.release_withdrawn(); }); });
    pages.end_withdrawal();
  });
}

// A reset ends the events that were late.
void Spilling::sighted(const Sighting& sighting) {
  if (sighting.what == Sighting::What::context_ends) traffic_.backoff.clear();
}

void Spilling::close() {
  traffic_.backoff.clear();
  for_each_spiller([](Spiller& spiller) {
    const HeapLock heap(spiller.owner);
    spiller.exchange.close();
  });
}

Spilling::Pass::Pass(Spilling& spilling, std::nothrow_t /*unchecked*/) : spilling_(spilling) {
  if (spilling_.is_on()) spilling_.traffic_.gate.enter([this] { count_as_held_up(); });
}

void Spilling::Pass::count_as_held_up() {
  if (!std::exchange(is_held_up_, true)) ++spilling_.runtime_.reclaimer().held_up_launches;
}

void Spilling::Pass::announce(const Launch& launch) {
  if (Callout::within_any() || !spilling_.runtime_.lifecycle.may_call_driver()) return;
  count_as_held_up();
  spilling_.for_each_spiller([&](Spiller& spiller) {
    if (spiller.has_spilled() && spilling_.others_ != nullptr &&
        spilling_.others_->are_worth_asking(spiller.owner.index()))
      take_from_others(spiller, launch);
    Step step = Step::none;
    report_on_failure([&] {
      HeapLock heap(spiller.owner, std::defer_lock);
      if (heap.try_lock() || lock_by(heap, Deadline::clock::now() + looking_deadline))
        step = spiller.note(launch);
    });
    if (step != Step::none) meet(spiller, step, launch);
  });
  spilling_.mend();
}

// Pages come in while the others' go out.
void Spilling::Pass::take_from_others(Spiller& spiller, const Launch& launch) {
  const auto need = [&] {
    HeapLock heap(spiller.owner, std::defer_lock);
    return lock_by(heap, Deadline::clock::now() + looking_deadline) ? spiller.need()
                                                                    : Spiller::Need{};
  };
  const auto take = [&] {
    Spiller::Need now = need();
    for (bool moved = true; moved && now.has_room; now = need()) {
      moved = false;
      spilling_.try_standstill(
          spiller, [&](Standstill& still) { moved = spiller.take_room(still, launch); });
    }
    return now.lack;
  };
  WorkGate& gate = spilling_.traffic_.gate;
  gate.leave();
  report_on_failure([&] {
    spilling_.look_for_obstacles();
    const Spiller::Need first = need();
    spilling_.others_->ask(spiller.owner.index(), first.lack, take);
    // The other may have made way unasked.
    if (first.takes_turns) take();
  });
  gate.enter();
}

void Spilling::Pass::meet(Spiller& spiller, Step step, const Launch& launch) {
  WorkGate& gate = spilling_.traffic_.gate;
  gate.leave();
  bool inside = false;
  spilling_.try_standstill(spiller, [&](Standstill& still) {
    if (step == Step::come_back) spiller.come_back(still);
    if (step != Step::trial) {
      spiller.fetch(still, launch);
    } else if (still.wait()) {
      trial_ = {spiller.policy.trial, &spiller, spiller.owner.device().streams().clock()};
    }
    // Before the gate opens, so that no other move comes ahead of this launch.
    gate.enter();
    inside = true;
  });
  if (!inside) gate.enter();
}

Spilling::Pass::~Pass() {
  if (!spilling_.is_on()) return;
  spilling_.traffic_.gate.leave();
  if (is_held_up_) --spilling_.runtime_.reclaimer().held_up_launches;
  if (!trial_) return;
  Spiller& spiller = *trial_->spiller;
  spilling_.try_standstill(spiller, [&, trial = *trial_](Standstill& still) {
    still.wait();
    spiller.policy.streaming.note_trial(trial,
                                        spiller.owner.device().streams().clock() - trial.start);
  });
}

}  // namespace snug::spilling
