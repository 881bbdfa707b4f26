#include "features/neighbours/neighbours.hpp"

#include "features/neighbours/others.hpp"

namespace snug::neighbours {

Neighbours::Neighbours(const Household& household)
    : household_(household),
      places_(household.runtime.settings.neighbours
                  ? static_cast<std::size_t>(household.runtime.backend->device_count())
                  : 0) {
  household.runtime.reclaimer().describe_others = std::bind_front(&Neighbours::describe, this);
  if (places_.empty()) return;
  add_steps();
  household.spilling.share_with(*this);
}

Neighbours::~Neighbours() {
  for (const Place& place : places_) delete place.presence;
}

void Neighbours::add_steps() {
  Runtime& runtime = household_.runtime;
  if (!runtime.backend->has_driver()) return;
  Reclaimer& reclaimer = runtime.reclaimer();
  // A job that does not fit would move its own pages at once. What it has spilled is needed next.
  reclaimer.add(Stage::idle_neighbours, [this](const Demand& demand) {
    Petitioner* petitioner = petitioner_for(demand);
    return petitioner != nullptr && demand.heap->overflow.mode == Overflow::Mode::moving &&
           petitioner->is_due() &&
           petitioner->ask(demand, /*spills=*/true, demand.heap->stats.spilled.current());
  });
  reclaimer.add(Stage::neighbours, [this](const Demand& demand) {
    Petitioner* petitioner = petitioner_for(demand);
    const bool spills = demand.heap->host_pages.has_value();
    const bool has_spilled = demand.heap->stats.spilled.current() > 0;
    return petitioner != nullptr && (!has_spilled || petitioner->is_due()) &&
           petitioner->ask(demand, spills);
  });
  reclaimer.add(Stage::claims, [this](const Demand& demand) {
    Petitioner* petitioner = petitioner_for(demand);
    return petitioner != nullptr && petitioner->claim(demand);
  });
  reclaimer.ask_others = [this, &runtime](int index, std::size_t bytes, bool partly) {
    bool given = false;
    report_on_failure([&] {
      if (!runtime.lifecycle.may_call_driver()) return;
      std::vector<std::string> sockets = sockets_for(runtime.backend->identity(index));
      if (const Presence* own = places_.at(static_cast<std::size_t>(index)).presence)
        std::erase(sockets, own->post.socket);
      given = ask_blindly(strangers_, std::move(sockets), bytes, partly);
      LockedHeap* heap = runtime.heaps.find(index);
      Petitioner* petitioner = petitioner_at(index);
      if (!given && heap != nullptr && petitioner != nullptr)
        given = petitioner->claim_for_others(*heap, partly ? least_given : bytes);
    });
    return given;
  };
}

void Neighbours::heap_started(LockedHeap& heap) {
  if (places_.empty()) return;
  open(heap.index());
  if (heap.memory().really_free()) watch_growth(heap);
}

// A process that may have no sockets still has its memory.
void Neighbours::open(int index) {
  Place& place = places_.at(static_cast<std::size_t>(index));
  if (place.tried) return;
  const std::scoped_lock lock(opening_);
  if (place.tried.exchange(true) || stopped_) return;
  try {
    place.presence = new Presence(household_, index);
  } catch (const Failure& failure) {
    report_on_failure(
        [&] { fail(failure.cause(), "this process goes without neighbours: {}", failure.what()); });
  }
}

// The new pages have not been touched yet, so there is still time.
void Neighbours::watch_growth(LockedHeap& locked) {
  const HeapLock heap(locked);
  heap->after_allocation = [this, &locked, &held = heap->stats.held.all,
                            seen = std::size_t{0}](Block* /*block*/) mutable {
    report_on_failure([&] {
      open(locked.index());
      seen = std::min<std::size_t>(seen, held.current());
      Petitioner* petitioner = petitioner_at(locked.index());
      if (petitioner == nullptr || held.current() - seen < growth_per_look) return;
      petitioner->relieve(locked.memory(), held.current() - std::exchange(seen, held.current()));
    });
  };
}

// The threads are gone, and may have held any lock of theirs. A child that can use its heaps gets
// new ones with its first miss.
void Neighbours::forked() {
  for (Place& place : places_) {
    place.presence = nullptr;
    place.tried = false;
  }
}

bool Neighbours::stop(std::optional<seconds> patience) {
  {
    const std::scoped_lock lock(opening_);
    stopped_ = true;
  }
  bool all = true;
  for (const Place& place : places_) {
    if (Presence* presence = place.presence) all = presence->post.stop(patience) && all;
  }
  return all;
}

Petitioner* Neighbours::petitioner_at(int index) const {
  if (places_.empty() || !household_.runtime.lifecycle.may_call_driver()) return nullptr;
  Presence* presence = places_.at(static_cast<std::size_t>(index)).presence;
  return presence != nullptr ? &presence->petitioner : nullptr;
}

Petitioner* Neighbours::petitioner_for(const Demand& demand) const {
  const LockedHeap& heap = demand.heap.owner;
  return heap.kind() == Kind::device && demand.size > 0 ? petitioner_at(heap.index()) : nullptr;
}

bool Neighbours::are_worth_asking(int index) {
  const Petitioner* petitioner = petitioner_at(index);
  return petitioner != nullptr && petitioner->is_due();
}

void Neighbours::ask(int index, std::size_t lack, const std::function<std::size_t()>& take) {
  if (Petitioner* petitioner = petitioner_at(index)) petitioner->ask_while_spilled(lack, take);
}

std::string Neighbours::describe(const LockedHeap& heap) {
  const Backend& backend = heap.backend();
  if (is_pinned(heap.kind()) && backend.has_driver()) return "";
  std::vector<DeviceCensus> census;
  if (backend.name() == std::string_view("cuda"))
    report_on_failure([&] { census = take_census(backend.identity(heap.index())); });
  census.resize(1);
  Petitioner* petitioner = petitioner_at(heap.index());
  return describe_others(
      petitioner != nullptr ? petitioner->look_around() : std::vector<Neighbour>(),
      census.front().processes);
}

}  // namespace snug::neighbours
