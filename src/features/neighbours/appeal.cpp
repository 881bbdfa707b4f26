#include "features/neighbours/appeal.hpp"

#include "base/nap.hpp"

namespace snug::neighbours {

bool Appeal::renew(std::size_t lack) {
  const std::size_t before = neighbours_.size();
  neighbours_ = neighbourhood_.ask(sockets_, {}, asking_deadline);
  // One that ends stops answering well before the driver has its memory back.
  has_lost_one_ = has_lost_one_ || neighbours_.size() < before;
  if (!makes_progress(lack)) return false;
  if (Clock::now() >= deadline_ - (milliseconds(asking_deadline) / 2)) ask_the_rest(lack);
  std::size_t coming = 0;
  for (const Neighbour& each : neighbours_)
    coming = std::min(coming + each.answer.offer.under_way, lack);
  // A gift has just ended, and the caller may have looked before that.
  if (std::exchange(awaits_gift_, false) && coming == 0) return true;
  const bool asks = coming < lack && ask_for(lack - coming);
  awaits_gift_ = asks || coming > 0;
  if (!awaits_gift_ && !has_lost_one_ && !is_in_doubt()) return false;
  nap(std::clamp<Clock::duration>((Clock::now() - began_) / 64, shortest_poll, longest_poll));
  return true;
}

// It would take the giver a head start or more to release so much cache.
bool Appeal::has_much_coming() const {
  return std::ranges::any_of(neighbours_, [](const Neighbour& each) {
    const Offer& offer = each.answer.offer;
    return offer.under_way >= 2 * given_at_once && each.answer.figures.cached >= offer.under_way;
  });
}

// Only memory that has come puts off the deadline, and never a promise.
bool Appeal::makes_progress(std::size_t lack) {
  const Clock::time_point now = Clock::now();
  if (lack + least_progress <= least_lack_) {
    least_lack_ = lack;
    deadline_ = now + asking_deadline;
  }
  return now < deadline_;
}

// A neighbour whose heap is locked may have more than it says.
bool Appeal::is_in_doubt() const {
  return !partly_ && Clock::now() < began_ + longest_doubt &&
         std::ranges::any_of(neighbours_, [](const auto& each) { return each.answer.age_ms > 0; });
}

// An offer is only an estimate, so one that has come to nothing does not count again.
std::size_t Appeal::offer_of(const Neighbour& neighbour) const {
  const Answer& answer = neighbour.answer;
  const auto asked = asked_.find(neighbour.socket);
  if (asked != asked_.end() && asked->second == answer.figures.given) return 0;
  if (verb_ == Question::Verb::give_spare) return answer.offer.spare;
  return answer.offer.cache + (verb_ == Question::Verb::give_back ? answer.offer.live : 0);
}

void Appeal::ask(const Neighbour& giver, std::size_t bytes) {
  if (bytes == 0) return;
  asked_[giver.socket] = giver.answer.figures.given;
  neighbourhood_.ask({giver.socket}, {.verb = verb_, .bytes = bytes}, asking_deadline);
}

// One that promises and gives nothing must not keep the others' cache out of reach.
void Appeal::ask_the_rest(std::size_t lack) {
  for (const Neighbour& each : neighbours_) {
    const std::size_t bytes =
        std::min({lack, offer_of(each), std::size_t{each.answer.offer.cache}});
    ask(each, bytes);
  }
}

// Cache goes before anybody's live memory, and the largest offer first.
bool Appeal::ask_for(std::size_t bytes) {
  std::vector<const Neighbour*> givers;
  std::size_t offered = 0;
  for (const Neighbour& each : neighbours_) {
    if (offer_of(each) == 0) continue;
    givers.push_back(&each);
    offered = std::min(offered + offer_of(each), bytes);
  }
  if (offered < (partly_ ? 1 : bytes)) return false;
  const auto cache_of = [&](const Neighbour* each) {
    return std::min<std::size_t>(each->answer.offer.cache, offer_of(*each));
  };
  std::ranges::sort(givers, std::greater{}, cache_of);
  std::vector<std::size_t> shares(givers.size());
  for (const bool only_cache : {true, false}) {
    for (std::size_t i = 0; i < givers.size(); ++i) {
      const std::size_t most = only_cache ? cache_of(givers[i]) : offer_of(*givers[i]);
      const std::size_t more = std::min(bytes, most - shares[i]);
      shares[i] += more;
      bytes -= more;
    }
  }
  for (std::size_t i = 0; i < givers.size(); ++i) ask(*givers[i], shares[i]);
  return true;
}

}  // namespace snug::neighbours
