#include "features/spilling/exchange.hpp"

namespace snug::spilling {

bool Exchange::settle(Standstill& still) {
  if (!still.wait()) return false;
  for (const Tick now = heap_.order.now();;) {
    const std::shared_ptr<Event> event = heap_.collector.next_wait(now, Blocking::no);
    if (!event || !event->wait_until(still.deadline())) return true;
  }
}

std::optional<Exchange::Outcome> Exchange::carry_out(Standstill& still, const Survey& survey,
                                                     const Plan& plan) {
  if (plan.empty() || !settle(still)) return {};
  if (torn_) mend();
  Moves moves{.release_free = [&] { release(plan); },
              .needed = [&](Address view) { return survey.is_needed(view); }};
  for (const Tile* tile : plan.out) {
    if (!tile->is_free) moves.out.push_back(survey.prepare(*tile));
  }
  for (const Tile* tile : plan.in) moves.in.push_back(survey.prepare(*tile));
  Counts& counts = heap_.stats.counts;
  const Counts before = counts;
  const std::chrono::nanoseconds start = streams_.clock();
  const auto finish = [&] {
    if (relocator_.has_leftovers()) torn_.set(true);
    heap_.arenas.for_each([&](Arena& arena) {
      Paged* paged = arena.strategy->paged();
      if (paged != nullptr && paged->pages().is_torn()) torn_.set(true);
    });
    if (relocator_.landed() == 0) return;
    ++counts.moves;
    heap_.observers.tell({.change = Change::moved,
                          .bytes = counts.moved_in - before.moved_in,
                          .bytes_out = counts.moved_out - before.moved_out});
  };
  undo_on_failure([&] { relocator_.run(moves); }, finish);
  finish();
  return Outcome{counts.moved_in - before.moved_in, streams_.clock() - start,
                 relocator_.landed() == 0 && !(moves.out.empty() && moves.in.empty())};
}

void Exchange::release(const Plan& plan) {
  std::vector<const Tile*> going;
  std::ranges::copy_if(plan.out, std::back_inserter(going), &Tile::is_free);
  std::ranges::sort(going, {}, &Span::address);
  heap_.arenas.for_each([&](Arena& arena) {
    if (std::ranges::find(going, &arena, &Tile::arena) == going.end()) return;
    arena.strategy->paged()->release_idle_if([&](const Page& page) {
      return std::ranges::binary_search(going, page.address, {}, &Span::address);
    });
  });
}

void Exchange::mend() {
  relocator_.clear_up_and([&] {
    heap_.arenas.for_each([](Arena& arena) {
      if (Paged* paged = arena.strategy->paged()) paged->pages().mend();
    });
  });
  torn_.set(false);
}

}  // namespace snug::spilling
