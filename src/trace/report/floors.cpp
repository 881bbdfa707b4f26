#include "trace/report/floors.hpp"

#include <algorithm>

namespace snug::reporting {
namespace {

// A sample visits only the origins that changed since the last, so the work is linear in events.
class FloorSurveyor {
 public:
  FloorSurveyor(const Trace& trace, std::size_t samples, std::size_t windows)
      : survey_{.samples = samples, .windows = std::min(samples, windows)}, births_(trace.slots) {}

  void apply(const TraceEvent& event, OriginId origin) {
    if (origin >= live_.size()) {
      live_.resize(origin + 1);
      is_changed_.resize(origin + 1);
      survey_.origins.resize(origin + 1);
    }
    whole_.apply(event);
    live_[origin].apply(event);
    if (!is_changed_[origin]) changed_.push_back(origin);
    is_changed_[origin] = true;
    births_[event.slot] = {origin, static_cast<std::uint8_t>(window_), event.adds_buffer()};
    if (event.adds_buffer()) survey_.allocated[window_] += static_cast<double>(event.size);
  }

  void sample() {
    if (taken_ == survey_.first_sample(window_)) {
      survey_.whole.bytes[window_] = whole_.bytes;
      for (std::size_t id = 0; id < live_.size(); ++id) {
        survey_.origins[id].bytes[window_] = live_[id].bytes;
      }
    }
    lower(survey_.whole, whole_);
    for (const OriginId id : changed_) {
      lower(survey_.origins[id], live_[id]);
      is_changed_[id] = false;
    }
    changed_.clear();
    if (++taken_ == survey_.first_sample(window_ + 1)) ++window_;
  }

  [[nodiscard]] bool done() const { return taken_ == survey_.samples; }

  FloorSurvey finish(std::size_t end) && {
    for (const Birth& birth : births_) {
      if (birth.live) survey_.origins[birth.origin].survivors.set(birth.window);
    }
    survey_.end = end;
    return std::move(survey_);
  }

 private:
  struct Birth {
    OriginId origin = 0;
    std::uint8_t window = 0;
    bool live = false;
  };

  void lower(Floors& floors, const Tally& live) const {
    floors.bytes[window_] = std::min(floors.bytes[window_], live.bytes);
  }

  FloorSurvey survey_;
  std::vector<Birth> births_;  // By slot.
  Tally whole_;
  std::vector<Tally> live_;
  std::vector<bool> is_changed_;
  std::vector<OriginId> changed_;
  std::size_t taken_ = 0;
  std::size_t window_ = 0;
};

}  // namespace

FloorSurvey survey_floors(const Trace& trace, Origins& origins, std::size_t samples,
                          bool by_steps) {
  FloorSurveyor surveyor(trace, samples, by_steps ? most_windows : windows_without_steps);
  std::size_t played = 0;
  while (!surveyor.done()) {
    const TraceEvent& event = trace.events[played++];
    if (event.adds_buffer() || event.action == Action::free) {
      surveyor.apply(event, origins.of(event));
    }
    if (by_steps ? event.action == Action::step : played > trace.events_before) surveyor.sample();
  }
  return std::move(surveyor).finish(played);
}

}  // namespace snug::reporting
