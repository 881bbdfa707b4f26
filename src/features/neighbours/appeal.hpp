#pragma once

#include "features/neighbours/neighbourhood.hpp"
#include "features/neighbours/tuning.hpp"

namespace snug::neighbours {

// One shortage's dealings with the neighbours on a device. Nobody is waited for: each round asks
// how things stand, and the caller sees for itself how much memory has come.
class Appeal {
 public:
  // `verb` says what may be given. With `partly`, less than what lacks is worth having.
  Appeal(Neighbourhood& neighbourhood, std::vector<std::string> sockets, Question::Verb verb,
         bool partly)
      : neighbourhood_(neighbourhood), sockets_(std::move(sockets)), verb_(verb), partly_(partly) {}

  // Sees to it that so much is on its way, and pauses a little. False once nothing more will come.
  bool renew(std::size_t lack);

  [[nodiscard]] bool has_asked() const { return !asked_.empty(); }
  // As of the last round.
  [[nodiscard]] bool has_much_coming() const;
  [[nodiscard]] const std::vector<Neighbour>& neighbours() const { return neighbours_; }

 private:
  [[nodiscard]] std::size_t offer_of(const Neighbour& neighbour) const;
  [[nodiscard]] bool is_in_doubt() const;
  bool makes_progress(std::size_t lack);
  void ask(const Neighbour& giver, std::size_t bytes);
  void ask_the_rest(std::size_t lack);
  bool ask_for(std::size_t bytes);

  Neighbourhood& neighbourhood_;
  const std::vector<std::string> sockets_;
  const Question::Verb verb_;
  const bool partly_;
  std::vector<Neighbour> neighbours_;
  std::map<std::string, std::uint64_t> asked_;  // What each had given when it was last asked.
  bool awaits_gift_ = false;
  bool has_lost_one_ = false;
  std::size_t least_lack_ = unlimited;
  Clock::time_point began_ = Clock::now();
  Clock::time_point deadline_;
};

}  // namespace snug::neighbours
