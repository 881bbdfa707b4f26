// The allocators that a trace is compared on: snugalloc's strategies, and a model of a peer.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/settings.hpp"

namespace snug {

enum class Contender : std::uint8_t { paged, segments, expandable, buffers };

inline constexpr std::array contenders{Contender::paged, Contender::segments, Contender::expandable,
                                       Contender::buffers};

// As `--strategy` has it.
const char* name_of(Contender contender);
// What users call it.
const char* title_of(Contender contender);
// What the name stands for, in a few words.
const char* meaning_of(Contender contender);
// `auto` is `paged`.
Contender parse_contender(std::string_view text);
// Of any but `expandable`.
StrategyName strategy_of(Contender contender);

}  // namespace snug
