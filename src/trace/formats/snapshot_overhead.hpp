// What a snapshot's segments hold beyond what is live.
#pragma once

#include "core/overhead.hpp"
#include "trace/expandable/segment.hpp"
#include "trace/formats/snapshot_fields.hpp"

namespace snug::snapshot {

inline std::size_t requested_of(const Fields& block) {
  const bool exact = block.optional("requested_size").value_or(0) > 0;
  return block.size(exact ? "requested_size" : "size");
}

// An expandable segment gives back whole pages, and any other only all of itself.
inline void add_overhead(Overhead& sum, Pickle& pickle, Object object, bool in_pool) {
  const Fields segment(pickle, object, object, "a segment");
  const bool is_small = pickle.text(segment["segment_type"]) == "small";
  const std::size_t unit = segment.optional("is_expandable") == 1U
                               ? expandable::page_size_for(is_small)
                               : std::max<std::size_t>(segment.size("total_size"), 1);
  const auto add = [](std::size_t& part, std::size_t bytes) { part = saturated_sum(part, bytes); };
  std::size_t end = 0;
  for (const Object each : pickle.list(segment["blocks"])) {
    const Fields block(pickle, each, object, "a block");
    const std::size_t size = block.size("size");
    const std::size_t start = std::exchange(end, std::min(end + size, max_bytes));
    const std::string_view state = pickle.text(block["state"]);
    if (state == "active_allocated") {
      add(sum.rounding, minus_or_zero(size, requested_of(block)));
    } else if (state != "inactive") {
      add(sum.pending, size);
    } else if (in_pool) {
      add(sum.pooled, size);
    } else {
      const std::size_t whole = minus_or_zero(end / unit, (start + unit - 1) / unit) * unit;
      add(sum.idle, whole);
      add(sum.holes, size - whole);
    }
  }
}

}  // namespace snug::snapshot
