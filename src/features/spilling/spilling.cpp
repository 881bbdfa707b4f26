#include "features/spilling/spilling.hpp"

namespace snug::spilling {

Spilling::Spilling(Runtime& runtime, Graphs& graphs, std::function<bool()> is_recording)
    : runtime_(runtime), traffic_{runtime, graphs, {}, {}} {
  outlook_.is_recording = std::move(is_recording);
  if (!runtime.settings.spill) return;
  if (!runtime.backend->has_host_pages()) {
    fail(Cause::unsupported,
         "cannot spill on the {} backend: only cuda and sim map host memory at device addresses; "
         "leave the spill setting off",
         runtime.backend->name());
  }
  spillers_.resize(static_cast<std::size_t>(runtime.backend->device_count()));
  outlook_.on_first_spill = [this] { worker_.set_period(life_of_a_spare / 2); };
  runtime.reclaimer().add(Stage::spill, std::bind_front(&Spilling::overflow, this));
}

void Spilling::heap_started(LockedHeap& heap) {
  if (!is_on() || heap.kind() != Kind::device) return;
  spillers_.at(static_cast<std::size_t>(heap.index())) =
      std::make_unique<Spiller>(HeapLock(heap), runtime_.settings, outlook_);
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

// Memory that must lie on the device gets the place of other memory.
bool Spilling::overflow(const Demand& demand) {
  LockedHeap& owner = demand.heap.owner;
  if (owner.kind() != Kind::device) return false;
  if (spiller_of(owner.index())->overflow(demand)) return true;
  if (!demand.stays_on_device) return false;
  bool made = false;
  demand.heap.without_lock(
      [&] { made = make_way(owner.index(), demand.size + tuning::largest_page); });
  return made && demand.attempt();
}

bool Spilling::count_launch() {
  // Threads may lose each other's counts, which only steer.
  outlook_.launches.store(outlook_.launches.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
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

template <typename Step>
void Spilling::try_standstill(Spiller& spiller, const Step& step) noexcept {
  if (!runtime_.lifecycle.may_call_driver() || Callout::within_any()) return;
  try {
    if (!traffic_.backoff.is_over()) return;
    Standstill still(traffic_, spiller.owner);
    if (still.holds()) step(still);
  } catch (const std::exception& error) {
    traffic_.backoff.note_timeout();
    report_on_failure([&] { fail(Cause::driver, "cannot move pages just now: {}", error.what()); });
  }
}

bool Spilling::make_way(int index, std::size_t bytes) {
  bool made = false;
  Spiller* spiller = spiller_of(index);
  if (spiller == nullptr || !outlook_.watched) return false;
  try_standstill(*spiller, [&](Standstill& still) { made = spiller->make_way(still, bytes); });
  return made;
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
  Standstill still(traffic_, locked);
  if (still.holds()) spiller_of(index)->fetch(still, {.words = pointers}, /*asked=*/true);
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
      if (!spiller.is_torn()) return;
      const HeapLock heap(spiller.owner);
      spiller.mend();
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
    if (!heap) return;
    HostPages& pages = *heap->overflow.pages;
    pages.withdraw_spares(Deadline::clock::now() - life_of_a_spare);
    heap.without_lock([&] { report_on_failure([&] { pages.release_withdrawn(); }); });
    pages.end_withdrawal();
  });
}

void Spilling::close() {
  traffic_.backoff.note_success();
  for_each_spiller([](Spiller& spiller) {
    const HeapLock heap(spiller.owner);
    spiller.close();
  });
}

Spilling::Pass::Pass(Spilling& spilling) : spilling_(spilling) {
  if (!spilling_.is_on()) return;
  spilling_.traffic_.gate.enter();
  undo_on_failure([&] { spilling_.mend(); }, [&] { spilling_.traffic_.gate.leave(); });
}

void Spilling::Pass::announce(const Launch& launch) {
  if (Callout::within_any() || !spilling_.runtime_.lifecycle.may_call_driver()) return;
  spilling_.for_each_spiller([&](Spiller& spiller) {
    Spiller::Need need = Spiller::Need::nothing;
    report_on_failure([&] {
      HeapLock heap(spiller.owner, std::defer_lock);
      if (heap.try_lock() || lock_by(heap, Deadline::clock::now() + looking_deadline))
        need = spiller.note(launch);
    });
    if (need != Spiller::Need::nothing) meet(spiller, need, launch);
  });
  spilling_.mend();
}

void Spilling::Pass::meet(Spiller& spiller, Spiller::Need need, const Launch& launch) {
  WorkGate& gate = spilling_.traffic_.gate;
  gate.leave();
  bool inside = false;
  spilling_.try_standstill(spiller, [&](Standstill& still) {
    if (need == Spiller::Need::come_back) spiller.come_back(still);
    if (need != Spiller::Need::trial) {
      spiller.fetch(still, launch, /*asked=*/false);
    } else if (still.wait()) {
      trial_ = {spiller.trial(), &spiller, spiller.owner.device().streams().clock()};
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
  if (!trial_) return;
  Spiller& spiller = *trial_->spiller;
  spilling_.try_standstill(spiller, [&, trial = *trial_](Standstill& still) {
    still.wait();
    spiller.note_trial(trial, spiller.owner.device().streams().clock() - trial.start);
  });
}

}  // namespace snug::spilling
