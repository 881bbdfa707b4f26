// What is live at one moment of a trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "trace/report/origins.hpp"
#include "trace/tally.hpp"

namespace snug::reporting {

// The biggest few of something, biggest first, and the sum of the rest.
template <typename Row>
struct Ranking {
  std::vector<Row> rows;
  Tally others;
};

struct Share {
  std::uint64_t key = 0;
  Tally tally;
};

struct OriginShare {
  Origin origin;
  Tally tally;
  Ranking<Share> parts;  // By stack, or by size if the origin has no frame.
};

struct Census {
  std::size_t after = 0;  // This many events.
  Tally total;
  Tally before;  // Live since before the trace.
  Ranking<OriginShare> origins;
  Ranking<Share> pools;  // Empty if no live buffer is in one.
};

inline constexpr std::size_t census_rows = 50;
inline constexpr std::size_t census_parts = 5;

Census take_census(const Trace& trace, Origins& origins, std::size_t after);

// Of the `wanted` origins alone, in their order.
std::vector<OriginShare> live_of(const Trace& trace, Origins& origins, std::size_t after,
                                 std::span<const OriginId> wanted);

}  // namespace snug::reporting
