#include "trace/report/origins.hpp"

#include <bit>
#include <string_view>

namespace snug::reporting {

Origins::Origins(const Trace& trace) : trace_(trace), namings_(trace.stacks.size()) {
  const Stacks& stacks = trace.stacks;
  roles_.reserve(stacks.frames().size());
  for (const Frame& frame : stacks.frames()) roles_.push_back(role_of(frame));

  // A stack's id is greater than its caller's.
  for (StackId stack = 1; stack < stacks.size(); ++stack) {
    const FrameId frame = stacks.innermost(stack);
    Naming& naming = namings_[stack] = namings_[stacks.caller(stack)];
    if (tells_more(frame, naming.frame)) {
      naming = {frame, no_frame};
    } else if (is_backward(stacks.frames()[frame]) ||
               (roles_[frame] >= FrameRole::operation && tells_more(frame, naming.callee))) {
      naming.callee = frame;
    }
  }

  std::unordered_map<std::string_view, std::uint32_t> tags;
  for (std::uint32_t pool = 0; pool < trace.pools.size(); ++pool) {
    const std::string& tag = trace.pools[pool].tag;
    first_with_tag_.push_back(tag.empty() ? pool : tags.try_emplace(tag, pool).first->second);
  }
}

bool Origins::tells_more(FrameId inner, FrameId outer) const {
  return outer == no_frame || snug::tells_more(roles_[inner], roles_[outer]);
}

OriginId Origins::of(const TraceEvent& event) {
  const Site& site = trace_.sites[event.site];
  const bool by_size = site.stack == no_stack && !is_earlier(site);
  const auto size_bits = static_cast<std::uint8_t>(by_size ? std::bit_width(event.size) : 0);
  const auto [entry, added] = known_.try_emplace((std::uint64_t{event.site} << 8) | size_bits);
  if (added) entry->second = number(site, size_bits);
  return entry->second;
}

OriginId Origins::number(const Site& site, std::uint8_t size_bits) {
  const auto [frame, callee] = namings_[site.stack];
  const Origin origin{frame, callee, first_with_tag_[site.pool], is_earlier(site), size_bits};
  const auto [entry, added] = ids_.try_emplace(origin, static_cast<OriginId>(all_.size()));
  if (added) all_.push_back(origin);
  return entry->second;
}

}  // namespace snug::reporting
