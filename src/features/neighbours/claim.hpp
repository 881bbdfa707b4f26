#pragma once

#include <unistd.h>

#include "features/neighbours/neighbourhood.hpp"
#include "features/neighbours/tuning.hpp"

namespace snug::neighbours {

// How long a process that has given memory away waits for it. Without neighbours it would have
// kept that memory, and not be short now.
class Claim {
 public:
  explicit Claim(std::string_view own_socket, Clock::time_point now = Clock::now())
      : socket_(own_socket), deadline_(now + claim_deadline), unrivalled_at_(now) {}

  bool is_worth_a_wait(const std::vector<Neighbour>& neighbours, std::size_t lack,
                       Clock::time_point now) {
    // Of two that wait for each other, the higher pid fails, and so frees what it has.
    const auto goes_first = [&](const Neighbour& each) {
      return each.answer.offer.is_claiming != 0 &&
             std::tie(each.pid, each.socket) < std::tuple(getpid(), socket_);
    };
    if (std::ranges::none_of(neighbours, goes_first)) unrivalled_at_ = now;
    if (now >= deadline_ || now - unrivalled_at_ >= stalemate) return false;
    for (const Neighbour& each : neighbours)
      lack = minus_or_zero(lack, each.answer.figures.held + each.answer.figures.spilled);
    // One that ends stops answering well before the driver has its memory back.
    most_ = std::max(most_, neighbours.size());
    return lack == 0 || neighbours.size() < most_;
  }

 private:
  const std::string socket_;
  const Clock::time_point deadline_;
  Clock::time_point unrivalled_at_;
  std::size_t most_ = 0;  // Neighbours seen at once.
};

}  // namespace snug::neighbours
