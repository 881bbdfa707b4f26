#include "trace/verdict.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/fit.hpp"

namespace snug {
namespace {

// What the job could have held when the request failed.
struct Room {
  std::optional<std::size_t> least;
  std::size_t most = unlimited;
  bool limited = false;  // By a setting, and not by the device.
  std::size_t on_device = unlimited;
};

std::size_t capped_sum(std::size_t a, std::size_t b) {
  return std::min(a, max_bytes) + std::min(b, max_bytes);
}

Room device_room_at(const FailedRequest& failure, std::optional<std::size_t> capacity) {
  Room room{failure.held, capacity.value_or(unlimited)};
  if (!failure.held || !failure.device_free) return room;
  const std::size_t on_device = capped_sum(*failure.held, *failure.device_free);
  if (failure.limit && *failure.limit < on_device)
    return {failure.limit, *failure.limit, true, on_device};
  // PyTorch asks the driver for up to this much more than the request.
  constexpr std::size_t most_rounding = 20 * mib;
  if (!failure.limit && *failure.device_free >= capped_sum(failure.request.size, most_rounding)) {
    return {failure.held, on_device, true, on_device};
  }
  return {on_device, on_device};
}

// Host pages served the job as the device's own did.
Room room_at(const FailedRequest& failure, std::optional<std::size_t> capacity) {
  Room room = device_room_at(failure, capacity);
  if (room.least) room.least = saturated_sum(*room.least, failure.spilled);
  room.most = saturated_sum(room.most, failure.spilled);
  room.on_device = saturated_sum(room.on_device, failure.spilled);
  return room;
}

std::size_t unused_at(const FailedRequest& failure) {
  return minus_or_zero(saturated_sum(failure.held.value_or(0), failure.spilled), failure.live);
}

// A history does not say how much that was, but a replay that needs far more than is live shows it.
std::size_t kept_by_pools(std::size_t room, std::size_t demand, const Verdict& verdict,
                          const Trace& trace) {
  if (std::ranges::none_of(trace.pools, &TracePool::keeps_pages)) return 0;
  if (trace.state) return trace.state->pooled;
  return verdict.needs > demand + (room / 50) ? verdict.needs.value_or(demand) - demand : 0;
}

Blame blame_for(const Verdict& verdict, const Room& room, const Trace& trace) {
  const FailedRequest& failure = verdict.failure;
  const std::size_t demand = capped_sum(failure.live, failure.request.size);
  if (room.least && demand <= *room.least) {
    return Shortage{demand, *room.least, *room.least, unused_at(failure),
                    kept_by_pools(*room.least, demand, verdict, trace)}
        .blame();
  }
  if (!room.limited) return demand > room.most ? Blame::demand : Blame::unknown;
  return demand <= room.on_device ? Blame::limit : Blame::demand;
}

std::string headline_of(const Verdict& verdict, const Trace& trace) {
  switch (verdict.blame) {
    case Blame::demand:
      return "The job needed more memory than it had. Fragmentation was not to blame, and no "
             "allocator would have fitted it.";
    case Blame::full:
      return "The memory was all but full. Hardly any of it was lost to fragmentation, so "
             "another allocator would gain little.";
    case Blame::pools:
      return "Private pools, such as those of graphs, kept the memory that was not in use. No "
             "allocator may take that, so snugalloc would not have met the request either.";
    case Blame::limit:
      return "A limit on the process refused the request. The device had room for it.";
    case Blame::unknown:
      return "The file does not say how much memory the job had, so fragmentation can be neither "
             "blamed nor cleared.";
    case Blame::fragmentation:
      break;
  }
  if (trace.state && trace.state->pending > trace.state->holes)
    return "Frees that were still waiting for a stream kept the memory that was not in use.";
  // Such a job was on snugalloc already.
  if (trace.format == "recording" && !verdict.would_fit.value_or(false))
    return "Fragmentation was to blame: live buffers shared the pages that had room.";
  return verdict.would_fit.value_or(false)
             ? "Fragmentation was to blame, and snugalloc would have met the request."
             : "Fragmentation was to blame, but the margin was too thin to say that snugalloc "
               "would have met the request.";
}

std::string facts_of(const FailedRequest& failure, const Trace& trace) {
  std::string text = fmt::format("A request for {} failed with {} live.",
                                 format_size(failure.request.size), format_size(failure.live));
  if (failure.held) {
    text += fmt::format(
        " The allocator held {}{}, of which {} was not in use.", format_size(*failure.held),
        failure.spilled > 0 ? " and had spilled " + format_size(failure.spilled) : "",
        format_size(unused_at(failure)));
  }
  if (failure.device_free) {
    text += fmt::format(" The device had {} free.", format_size(*failure.device_free));
  } else if (trace.capacity) {
    text += fmt::format(" The device has {} in all.", format_size(*trace.capacity));
  }
  return text;
}

std::string outlook_of(const Verdict& verdict, const Room& room) {
  std::string text;
  if (room.limited) {
    text = verdict.failure.limit
               ? fmt::format(" The limit was {}.", format_size(*verdict.failure.limit))
               : " That is more than was asked for, so look for a limit such as "
                 "torch.cuda.set_per_process_memory_fraction.";
  }
  if (!verdict.needs) return text + " No device is large enough for this request.";
  text += fmt::format(" To get this far, snugalloc needs {}", format_size(*verdict.needs));
  if (room.least == room.most) {
    text += fmt::format(", and the job had {}", format_size(room.most));
  } else if (room.least) {
    text += fmt::format(", and the job had at least {}", format_size(*room.least));
  }
  if (const std::size_t had = room.least.value_or(0);
      *verdict.needs <= had && had - *verdict.needs < had / 50) {
    text += ", which leaves little to spare";
  }
  return text + ". What the job would then have asked for next is not in the file.";
}

std::string advice_on_expandable_segments(const Verdict& verdict, const Trace& trace,
                                          const Progress& progress) {
  if (verdict.blame != Blame::fragmentation || !trace.format.starts_with("pytorch_") ||
      trace.has_expandable_segments || trace.device.kind != "device")
    return "";
  const std::optional<std::size_t> least =
      least_memory(trace, Contender::expandable, &verdict.failure, progress);
  if (!least) return "";
  const std::size_t needs = *least + verdict.failure.unseen;
  return fmt::format(
      " PyTorch's setting expandable_segments:True alone {}: it needs {}.",
      needs <= verdict.room ? "would have been enough" : "would not have been enough",
      format_size(needs));
}

std::string advice_on_more_room(const Verdict& verdict, const Room& room, const Trace& trace) {
  if (!verdict.needs || verdict.would_fit.value_or(false) || trace.device.kind != "device")
    return "";
  const FailedRequest& failure = verdict.failure;
  const std::size_t lack = room.least == room.most ? minus_or_zero(*verdict.needs, room.most) : 0;
  if (room.limited && *verdict.needs <= room.on_device)
    return " A higher limit would have let it get this far.";
  if (failure.spill_limit == 0) {
    return fmt::format(
        " On an NVIDIA GPU, 'snugalloc run --spill' would put {} in host memory, and the job would "
        "slow down instead of failing.",
        lack > 0 ? "the missing " + format_size(lack) : "what does not fit");
  }
  const std::size_t wanted = saturated_sum(failure.spilled, lack);
  return fmt::format(
      " The spill setting allowed {}{}.", format_size(failure.spill_limit),
      wanted > failure.spill_limit
          ? "; raise it to at least " + format_size(wanted)
          : ", so the host had no more to give, or the request had to stay on the device");
}

// It is snugalloc's own failure, so there is nothing that a replay could add.
Verdict judge_state(const Trace& trace, const Overhead& state, const Room& room) {
  Verdict verdict{.failure = trace.failures.back(), .room = room.least, .would_fit = false};
  const FailedRequest& failure = verdict.failure;
  Verdict rounded = verdict;
  rounded.failure.live = capped_sum(failure.live, state.rounding);
  rounded.needs = capped_sum(rounded.failure.live, failure.request.size);
  verdict.blame = blame_for(rounded, room, trace);
  verdict.headline = headline_of(verdict, trace);
  verdict.explanation = facts_of(failure, trace);
  if (room.limited && failure.limit)
    verdict.explanation += fmt::format(" The limit was {}.", format_size(*failure.limit));
  verdict.explanation += advice_on_more_room(rounded, room, trace);
  return verdict;
}

}  // namespace

const char* name_of(Blame blame) {
  constexpr std::array names{"demand", "fragmentation", "full", "pools", "limit", "unknown"};
  return names.at(static_cast<std::size_t>(blame));
}

std::optional<Verdict> judge(const Trace& trace, const Progress& progress) {
  if (trace.failures.empty()) return {};
  const FailedRequest& failure = trace.failures.back();
  const Room room = room_at(failure, trace.capacity);
  if (trace.state) return judge_state(trace, *trace.state, room);
  Verdict verdict{.failure = failure,
                  .room = room.least,
                  .needs = least_memory(trace, Contender::paged, &failure, progress)};
  if (verdict.needs) *verdict.needs += failure.unseen;
  verdict.blame = blame_for(verdict, room, trace);
  if (!verdict.needs || *verdict.needs > room.most || verdict.blame == Blame::demand) {
    verdict.would_fit = false;
  } else if (room.least && *verdict.needs <= *room.least) {
    verdict.would_fit = true;
  }
  verdict.headline = headline_of(verdict, trace);
  verdict.explanation = facts_of(failure, trace) + outlook_of(verdict, room) +
                        advice_on_expandable_segments(verdict, trace, progress) +
                        advice_on_more_room(verdict, room, trace);
  if (trace.failures.size() > 1) {
    verdict.explanation +=
        fmt::format(" This is the last of {} requests that failed.", trace.failures.size());
  }
  const auto later =
      std::ranges::count(trace.events.begin() + static_cast<std::ptrdiff_t>(failure.after),
                         trace.events.end(), Action::allocate, &TraceEvent::action);
  if (later > 0) {
    verdict.explanation +=
        fmt::format(" The job caught the error, and went on to make {} more allocation{}.", later,
                    later == 1 ? "" : "s");
  }
  return verdict;
}

}  // namespace snug
