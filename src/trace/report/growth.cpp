#include "trace/report/growth.hpp"

#include <algorithm>
#include <map>

#include "trace/report/floors.hpp"

namespace snug::reporting {
namespace {

// The last windows, in which a floor never falls.
struct Climb {
  std::size_t base = 0;  // The window before the first rise.
  std::size_t rises = 0;
  std::size_t longest_pause = 0;  // Between two rises.
  std::size_t last_pause = 0;     // After the last one.
};

Climb climb_of(std::span<const std::size_t> floors) {
  Climb climb;
  for (std::size_t window = 1; window < floors.size(); ++window) {
    if (floors[window] > floors[window - 1]) {
      ++climb.rises;
      climb.longest_pause = std::max(climb.longest_pause, std::exchange(climb.last_pause, 0));
    } else if (floors[window] == floors[window - 1] && climb.rises > 0) {
      ++climb.last_pause;
    } else {
      climb = {.base = window};
    }
  }
  return climb;
}

std::optional<Leak> leak_in(const Floors& of, const FloorSurvey& survey, bool by_steps) {
  constexpr std::size_t least_rises = least_steps_for_growth - 1;
  constexpr std::size_t rises_beyond_chance = 6;
  const std::span<const std::size_t> floors = std::span(of.bytes).first(survey.windows);
  const std::size_t last = floors.size() - 1;
  const Climb climb = climb_of(floors);
  const std::size_t length = last - climb.base;

  // A warm-up has stopped for longer than it ever paused, and one-off growth rises seldom.
  if (climb.rises < least_rises || 3 * climb.rises < length) return {};
  if (climb.last_pause > climb.longest_pause || floors[last] < std::ranges::max(floors)) return {};
  // A few batches in a row may each be larger than the last, but they leave no buffers behind.
  const bool piles_up = (of.survivors >> (climb.base + 1)).count() >= least_rises;
  if (!piles_up && climb.rises < rises_beyond_chance) return {};
  // Gradients pile up all through one backward pass, while live memory as a whole falls.
  const auto& whole = survey.whole.bytes;
  if (!by_steps && (4 * length < 3 * last || whole[last] < whole[climb.base])) return {};

  const std::size_t grown = floors[last] - floors[climb.base];
  const std::size_t samples = survey.first_sample(last) - survey.first_sample(climb.base);
  return Leak{.rate = static_cast<double>(grown) / static_cast<double>(samples),
              .grown = grown,
              .floors = {floors.begin(), floors.end()}};
}

// The layers of one pass look like steps that leak. But a job that repeats itself frees nearly all
// that it allocates in each window, where a forward pass keeps much, and a backward pass frees
// more. The first window is left to the job's start.
bool repeats_itself(const FloorSurvey& survey) {
  constexpr double most_kept = 0.2;
  constexpr double most_shed = 0.02;
  for (std::size_t window = 1; window + 1 < survey.windows; ++window) {
    const double change = static_cast<double>(survey.whole.bytes[window + 1]) -
                          static_cast<double>(survey.whole.bytes[window]);
    const double allocated = survey.allocated[window];
    if (change > most_kept * allocated || -change > most_shed * allocated) return false;
  }
  return true;
}

// A job that frees everything as it ends may have leaked until then.
std::size_t events_until_teardown(const Trace& trace) {
  std::size_t end = trace.events.size();
  while (end > trace.events_before && !trace.events[end - 1].adds_buffer()) --end;
  return end - trace.events_before;
}

void list_leaks(const Trace& trace, Origins& origins, const FloorSurvey& survey, Growth& growth) {
  const bool by_steps = growth.steps > 0;
  std::multimap<double, std::pair<OriginId, Leak>, std::greater<>> fastest;
  for (OriginId id = 0; id < survey.origins.size(); ++id) {
    const std::optional<Leak> leak = leak_in(survey.origins[id], survey, by_steps);
    if (!leak) continue;
    ++growth.found;
    growth.rate += leak->rate;
    fastest.emplace(leak->rate, std::pair(id, *leak));
    if (fastest.size() > most_leaks) fastest.erase(std::prev(fastest.end()));
  }
  std::vector<OriginId> ids;
  for (const auto& [rate, entry] : fastest) {
    ids.push_back(entry.first);
    growth.leaks.push_back(entry.second);
  }
  const std::vector<OriginShare> shares = live_of(trace, origins, survey.end, ids);
  for (std::size_t i = 0; i < shares.size(); ++i) growth.leaks[i].share = shares[i];
  if (growth.found > 0) return;

  // A buffer with no stack that is replaced by ever larger ones moves from one origin to the next.
  if (const std::optional<Leak> leak = leak_in(survey.whole, survey, by_steps)) {
    growth.leaks = {*leak};
    growth.found = 1;
    growth.rate = leak->rate;
  }
}

}  // namespace

const char* name_of(GrowthBasis basis) {
  constexpr std::array names{"steps", "windows", "too_few_steps", "too_few_events",
                             "no_repetition"};
  return names.at(static_cast<std::size_t>(basis));
}

Growth find_growth(const Trace& trace, Origins& origins) {
  constexpr std::size_t least_events = 8 * windows_without_steps;
  const auto steps =
      static_cast<std::size_t>(std::ranges::count(trace.events, Action::step, &TraceEvent::action));
  if (steps > 0 && steps < least_steps_for_growth) return {GrowthBasis::too_few_steps, steps};
  const std::size_t samples = steps > 0 ? steps : events_until_teardown(trace);
  if (steps == 0 && samples < least_events) return {GrowthBasis::too_few_events};
  const FloorSurvey survey = survey_floors(trace, origins, samples, steps > 0);
  if (steps == 0 && !repeats_itself(survey)) return {GrowthBasis::no_repetition};
  Growth growth{steps > 0 ? GrowthBasis::steps : GrowthBasis::windows, steps};
  list_leaks(trace, origins, survey, growth);
  return growth;
}

}  // namespace snug::reporting
