#include "features/neighbours/post.hpp"

#include "features/neighbours/claim.hpp"
#include "features/neighbours/directory.hpp"

namespace snug::neighbours {

Post::Post(const Household& household, int index)
    : identity(household.runtime.backend->identity(index)),
      socket(new_socket_for(identity)),
      giver(household.runtime, household.spilling, index),
      recording_(household.recording),
      reporter_(household.runtime, index, identity),
      errands_(household.runtime, household.recording, index),
      desk_(socket, {std::bind_front(&Post::take, this), [this] {
                       reporter_.sample();
                       giver.watch_launches();
                     }}) {}

void Post::take(const Question& question, Channel caller) {
  using enum Question::Verb;
  // In this order, so that nobody sees a wish end before its gift is counted.
  Answer answer = reporter_.look();
  answer.offer = giver.offer(lockers == 0 ? answer.offer : Offer{}, reporter_.is_crowded());
  answer.figures.given = giver.given();
  const Claim::Rank unowed = hopefuls > 0 ? Claim::Rank::hopeful : Claim::Rank::none;
  answer.offer.is_claiming = static_cast<std::uint64_t>(claimants > 0 ? Claim::Rank::owed : unowed);
  answer.is_recording = recording_.is_on() ? 1 : 0;
  if (question.verb >= trim) {
    errands_.add(question, std::move(caller), answer);
    return;
  }
  if (question.verb != figures) giver.promise(question, answer.offer);
  reply(caller, answer);
  errands_.refresh_outside_pools();
}

}  // namespace snug::neighbours
