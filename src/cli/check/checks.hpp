// The checks of the hardware. Each returns what it has shown, or throws.
#pragma once

#include "cli/check/bench.hpp"

namespace snug::cli::check {

std::string check_buffers(Bench& bench, int index, StrategyName strategy);
std::string check_stream_order(Bench& bench, int index, StrategyName strategy);
std::string check_aliasing(Bench& bench, int index);
std::string check_spilling(Bench& bench, int index);
std::string check_sharing(Bench& bench, int index);
// The whole life of the bench's partner.
void be_sharing_partner(const std::string& backend);
// Of the memory of `peer`, by device `index`.
std::string check_peer_access(Bench& bench, int index, int peer, StrategyName strategy);

inline constexpr std::chrono::seconds partner_start_limit(15);

}  // namespace snug::cli::check
