#pragma once

#include <unistd.h>

#include "features/neighbours/neighbourhood.hpp"
#include "features/neighbours/tuning.hpp"

namespace snug::neighbours {

// How long a process that is about to fail waits for a neighbour's peak to pass.
class Claim {
 public:
  // One that is owed has given the memory away. Without neighbours it would not be short now.
  enum class Rank : std::uint8_t { none, hopeful, owed };

  Claim(Rank rank, std::string_view own_socket, Clock::time_point now = Clock::now())
      : rank_(rank),
        socket_(own_socket),
        deadline_(now + (rank == Rank::owed ? claim_deadline : asking_deadline)),
        unrivalled_at_(now) {}

  bool is_worth_a_wait(const std::vector<Neighbour>& neighbours, std::size_t lack,
                       Clock::time_point now) {
    if (std::ranges::none_of(neighbours, std::bind_front(&Claim::goes_first, this)))
      unrivalled_at_ = now;
    if (now >= deadline_ || now - unrivalled_at_ >= stalemate) return false;
    for (const Neighbour& each : neighbours) lack = minus_or_zero(lack, may_free(each.answer));
    // One that ends stops answering well before the driver has its memory back.
    most_ = std::max(most_, neighbours.size());
    return lack == 0 || neighbours.size() < most_;
  }

 private:
  // Of two that wait for each other, one must fail, and so free what it has.
  [[nodiscard]] bool goes_first(const Neighbour& other) const {
    const std::uint64_t theirs = other.answer.offer.is_claiming;
    const auto ours = static_cast<std::uint64_t>(rank_);
    return theirs != ours ? theirs > ours
                          : std::tie(other.pid, other.socket) < std::tuple(getpid(), socket_);
  }

  // A hope rests on what the neighbour has lately done without, after a higher peak.
  [[nodiscard]] std::size_t may_free(const Answer& answer) const {
    const Figures& figures = answer.figures;
    if (rank_ == Rank::owed) return figures.held + figures.spilled;
    std::size_t least = figures.live;
    std::size_t highest = 0;
    for (std::size_t i = minus_or_zero(answer.samples, samples_of_hope); i < answer.samples; ++i) {
      const Sample& sample = answer.history.at(i);
      highest = std::max<std::size_t>(highest, sample.held);
      if (sample.live < highest - (highest / 8)) least = std::min<std::size_t>(least, sample.live);
    }
    return figures.live - least;
  }

  const Rank rank_;
  const std::string socket_;
  const Clock::time_point deadline_;
  Clock::time_point unrivalled_at_;
  std::size_t most_ = 0;  // Neighbours seen at once.
};

}  // namespace snug::neighbours
