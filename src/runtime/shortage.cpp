#include "runtime/shortage.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace snug {
namespace {

std::string advice(const Shortage& s) {
  if (s.request > s.memory.total) {
    return "The request is larger than the whole device; check how its size was computed.";
  }
  const std::size_t held = s.stats.held.all.current();
  const std::size_t needed = s.stats.allocated.all.current() + s.request;
  if (needed > s.limit) {
    return fmt::format("Raise {} to at least {}, or free buffers.", s.limit_key,
                       format_size(needed));
  }
  const std::size_t available = std::min(s.limit, held + s.memory.free);
  if (needed <= available) {
    if (s.kept_by_pools > 0 && needed + s.kept_by_pools > available) {
      return fmt::format("Pools keep {} for their graphs; delete graphs, or let them share a pool.",
                         format_size(s.kept_by_pools));
    }
    if (s.capturing) {
      return "A graph is being captured, and memory that was freed since cannot change hands until "
             "that ends; free it beforehand.";
    }
    if (s.stats.pending() > 0) {
      return "Frees are waiting for a stream that is capturing a graph, for a graph to be "
             "deleted, or for another process to close them.";
    }
    if (s.request <= available - held) return "The driver refused although memory is free.";
    return "The cached memory lies in pages or segments that live buffers share; free buffers that "
           "were "
           "allocated together, or allocate the long-lived ones first.";
  }
  const std::string lack = format_size(needed - available);
  if (needed > s.memory.total) {
    return fmt::format("Free {} or more, or ask for less, as with a smaller batch.", lack);
  }
  return fmt::format(
      "Free {} or more, here or among the {} that other processes and libraries use.", lack,
      format_size(minus_or_zero(s.memory.total - s.memory.free, held)));
}

}  // namespace

std::string explain(const Shortage& s) {
  return fmt::format(
      "out of memory on {}: requested {} ({} bytes); live {}, held {}, cached {}, pending {}; "
      "limit {}; the device has {} free of {}. {}{}",
      s.device, format_size(s.request), s.request, format_size(s.stats.live.all.current()),
      format_size(s.stats.held.all.current()), format_size(s.stats.cached()),
      format_size(s.stats.pending()), s.limit == unlimited ? "none" : format_size(s.limit),
      format_size(s.memory.free), format_size(s.memory.total), advice(s),
      s.refusal.empty() ? "" : fmt::format(" ({})", s.refusal));
}

}  // namespace snug
