#include "trace/builder.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/limits.hpp"
#include "trace/tally.hpp"

namespace snug {
namespace {

TraceEvent with_action(TraceEvent event, Action action) {
  event.action = action;
  return event;
}

// Fills in the peaks, and what was live at each failure.
void add_up_live(Trace& trace) {
  auto failure = trace.failures.begin();
  Tally live;
  Tally in_trace;
  for (std::size_t played = 0; const TraceEvent& event : trace.events) {
    for (; failure != trace.failures.end() && failure->after == played; ++failure) {
      failure->live = saturated_sum(live.bytes, failure->unseen);
    }
    live.apply(event);
    if (!trace.sites[event.site].before) in_trace.apply(event);
    trace.peak_live_in_trace = std::max(trace.peak_live_in_trace, in_trace.bytes);
    ++played;
    if (live.bytes > trace.peak_live) {
      trace.peak_live = live.bytes;
      trace.peak_live_after = played;
    }
  }
  for (; failure != trace.failures.end(); ++failure)
    failure->live = saturated_sum(live.bytes, failure->unseen);
}

}  // namespace

TraceBuilder::Live* TraceBuilder::add(Id id, const Buffer& buffer, bool before) {
  Live* added = live_.add(id);
  if (added == nullptr) return nullptr;
  Live& live = *added;
  live.event = event_of(buffer, before);
  // A slot that has been used was not free from the start.
  if (before || vacant_.empty()) {
    live.event.slot = static_cast<std::uint32_t>(trace_.slots++);
  } else {
    live.event.slot = vacant_.back();
    vacant_.pop_back();
  }
  if (buffer.pool != 0) {
    live.pool = &pool_of(buffer.pool);
    live.pool->buffers.emplace(live.event.slot, id);
  }
  return &live;
}

TraceEvent TraceBuilder::event_of(const Buffer& buffer, bool before) {
  const std::uint32_t pool = buffer.pool == 0 ? 0 : pool_of(buffer.pool).index;
  return {.size = buffer.size,
          .site = site_of({buffer.stack, pool, before}),
          .stream = stream_of(buffer.stream),
          .action = before ? Action::restore : Action::allocate,
          .manner = buffer.manner};
}

bool TraceBuilder::allocate(Id id, const Buffer& buffer) {
  if (buffer.pool != 0) wake(buffer.pool);
  const Live* live = add(id, buffer, false);
  if (live == nullptr) return false;
  ++trace_.allocations;
  push(live->event);
  return true;
}

bool TraceBuilder::inherit(Id id, const Buffer& buffer) {
  const Live* live = add(id, buffer, true);
  if (live == nullptr) return false;
  if (live->pool == nullptr || !live->pool->asleep) push_before(live->event);
  return true;
}

void TraceBuilder::inherit_for_good(const Buffer& buffer) {
  TraceEvent event = event_of(buffer, true);
  event.slot = static_cast<std::uint32_t>(trace_.slots++);
  push_before(event);
}

bool TraceBuilder::free(Id id, Id stream, Manner manner) {
  const Live* found = live_.find(id);
  if (found == nullptr) return false;
  const auto [event, pool] = *found;
  live_.erase(id);
  vacant_.push_back(event.slot);
  if (pool != nullptr) pool->buffers.erase(event.slot);
  if (pool == nullptr || !pool->asleep) {
    push({event.size, event.slot, event.site, stream_of(stream), Action::free, manner});
  }
  return true;
}

bool TraceBuilder::use(Id id, Id stream) {
  const Live* found = live_.find(id);
  if (found == nullptr) return false;
  const auto& [event, pool] = *found;
  if (pool == nullptr || !pool->asleep) {
    push({event.size, event.slot, event.site, stream_of(stream), Action::use});
  }
  return true;
}

bool TraceBuilder::touch(Id id) {
  if (live_.find(id) == nullptr) return false;
  touched_.push_back(id);
  return true;
}

// A launch is only a hint, so it may name a buffer that sleeps.
void TraceBuilder::launch(Launch::Kind kind, std::uint32_t kernel) {
  TraceLaunch launch{.after = trace_.events.size(), .kernel = kernel, .kind = kind};
  for (const Id id : touched_) {
    const Live* found = live_.find(id);
    if (found == nullptr || (found->pool != nullptr && found->pool->asleep)) continue;
    trace_.launched_slots.push_back(found->event.slot);
    ++launch.buffers;
  }
  touched_.clear();
  trace_.launches.push_back(launch);
}

std::optional<std::size_t> TraceBuilder::size_of(Id id) const {
  const Live* found = live_.find(id);
  return found == nullptr ? std::nullopt : std::optional(found->event.size);
}

void TraceBuilder::allocate_at(Id address, const Buffer& buffer) {
  met_.add(address);
  while (!allocate(address, buffer)) lost_frees_ += free(address, buffer.stream) ? 1U : 0U;
}

void TraceBuilder::free_at(Id address, const Buffer& buffer) {
  if (free(address, buffer.stream)) return;
  const bool inherited = met_.add(address) != nullptr && inherit(address, buffer);
  if (!inherited || !free(address, buffer.stream)) ++lost_allocations_;
}

void TraceBuilder::step() {
  push({.action = Action::step});
}

void TraceBuilder::trim(std::size_t keep) {
  push({.size = keep, .action = Action::trim});
}

void TraceBuilder::fail(const Buffer& request, FailedRequest failure) {
  failure.after = trace_.events.size();
  failure.request = event_of(request, false);
  trace_.failures.push_back(failure);
}

TraceBuilder::Pool& TraceBuilder::pool_of(Id id) {
  const auto [entry, added] = pools_.try_emplace(id);
  if (added) {
    entry->second.index = static_cast<std::uint32_t>(trace_.pools.size());
    trace_.pools.emplace_back();
  }
  return entry->second;
}

TracePool& TraceBuilder::pool(Id id) {
  return trace_.pools[pool_of(id).index];
}

void TraceBuilder::push_release(const Pool& pool) {
  push({.site = site_of({.pool = pool.index}), .action = Action::release_pool});
}

void TraceBuilder::release_pool(Id id) {
  const auto found = pools_.find(id);
  if (found == pools_.end()) return;
  found->second.released = true;
  push_release(found->second);
}

// A replay has no contents to save, so it frees the buffers and gives the pool's memory back.
void TraceBuilder::sleep(Id pool) {
  Pool& sleeper = pool_of(pool);
  if (std::exchange(sleeper.asleep, true)) return;
  for (const auto& [slot, id] : sleeper.buffers)
    push(with_action(live_.find(id)->event, Action::free));
  push_release(sleeper);
}

void TraceBuilder::wake(Id pool) {
  Pool& sleeper = pool_of(pool);
  if (!std::exchange(sleeper.asleep, false)) return;
  for (const auto& [slot, id] : sleeper.buffers) {
    push(with_action(live_.find(id)->event, Action::restore));
  }
  if (sleeper.released) push_release(sleeper);
}

std::size_t TraceBuilder::buffers_in(Id pool) const {
  const auto found = pools_.find(pool);
  return found == pools_.end() ? 0 : found->second.buffers.size();
}

void TraceBuilder::set_time(double seconds) {
  constexpr double resolution = 1e-3;
  if (!start_) start_ = seconds;
  seconds -= *start_;
  std::vector<Level<double>>& clock = trace_.seconds;
  if (!clock.empty() && !(seconds >= clock.back().value + resolution)) return;
  if (!clock.empty() && clock.back().after == trace_.events.size()) clock.pop_back();
  clock.push_back({trace_.events.size(), seconds});
}

void TraceBuilder::set_held(std::size_t bytes) {
  if (trace_.held.empty() || trace_.held.back().value != bytes) {
    trace_.held.push_back({trace_.events.size(), bytes});
  }
}

void TraceBuilder::set_spilled(std::size_t bytes) {
  if (bytes != (trace_.spilled.empty() ? 0 : trace_.spilled.back().value)) {
    trace_.spilled.push_back({trace_.events.size(), bytes});
  }
}

void TraceBuilder::push(const TraceEvent& event) {
  if (++count_ > limits::events) [[unlikely]] {
    snug::fail(Cause::invalid_argument, "a trace may have at most {} events", limits::events);
  }
  trace_.events.push_back(event);
}

void TraceBuilder::push_before(const TraceEvent& event) {
  before_.push_back(event);
  trace_.live_before = saturated_sum(trace_.live_before, event.size);
}

SiteId TraceBuilder::site_of(const Site& site) {
  if (site == Site{}) return 0;
  const auto [entry, added] = sites_.try_emplace(site, static_cast<SiteId>(trace_.sites.size()));
  if (added) trace_.sites.push_back(site);
  return entry->second;
}

std::uint32_t TraceBuilder::stream_of(Id id) {
  if (id == 0) return 0;
  const auto [entry, added] = streams_.try_emplace(id, static_cast<std::uint32_t>(trace_.streams));
  if (added) ++trace_.streams;
  return entry->second;
}

void TraceBuilder::warn_of_oddities() {
  if (lost_frees_ > 0) {
    warn(
        fmt::format("allocations at an address that is still live: {}; the file lacks the free, "
                    "which is taken to come just before",
                    lost_frees_));
  }
  if (lost_allocations_ > 0) {
    warn(fmt::format("frees of an address that is free already: {}; they are left out",
                     lost_allocations_));
  }
  if (const std::size_t held = trace_.peak_held().value_or(0);
      held > 0 && saturated_sum(held, trace_.peak_spilled()) < trace_.peak_live) {
    warn(fmt::format(
        "by the file the job held at most {}, yet {} was live, which cannot be; it lacks some "
        "segments or some frees, so do not rely on its figures",
        format_size(held), format_size(trace_.peak_live)));
  }
  if (trace_.streams > limits::replayed_streams) {
    warn(fmt::format("the trace has {} streams, and a replay merges them into {}", trace_.streams,
                     limits::replayed_streams));
  }
  if (pools_.size() > limits::replayed_pools) {
    warn(
        fmt::format("the trace has {} pools; while a replay has {} open, it serves the others from "
                    "the heap itself",
                    pools_.size(), limits::replayed_pools));
  }
}

Trace TraceBuilder::finish() && {
  const std::size_t shift = trace_.events_before = before_.size();
  trace_.events.insert(trace_.events.begin(), before_.begin(), before_.end());
  for (auto& level : trace_.held) level.after += shift;
  for (auto& level : trace_.spilled) level.after += shift;
  for (auto& move : trace_.moves) move.after += shift;
  for (TraceLaunch& launch : trace_.launches) launch.after += shift;
  for (auto& level : trace_.seconds) level.after += shift;
  for (FailedRequest& failure : trace_.failures) failure.after += shift;
  add_up_live(trace_);
  warn_of_oddities();
  return std::move(trace_);
}

}  // namespace snug
