#include "features/neighbours/giver.hpp"

#include "runtime/launch_grace.hpp"
#include "runtime/unasked_release.hpp"

namespace snug::neighbours {

// A launch that waits for its pages has been counted long since.
std::uint64_t Giver::activity() {
  if (runtime_.reclaimer().held_up_launches > 0) note_activity();
  return spilling_.launches() + other_activity_;
}

Clock::duration Giver::watch_launches() {
  return reluctance.wait_for_idleness(activity(), Clock::now());
}

Offer Giver::offer(const Offer& all, bool is_crowded) {
  const bool may_be_idle = watch_launches() <= least_idle && spilling_.sees_launches();
  const bool needs_cache = is_crowded || reluctance.is_wary(Clock::now());
  const std::size_t spare_at_work = needs_cache ? 0 : all.cache;
  const std::size_t live = spilling_.sees_launches() ? all.live : 0;
  const std::scoped_lock lock(mutex_);
  const auto rest_of = [&](std::size_t bytes) { return minus_or_zero(bytes, wish_.bytes); };
  return {.cache = rest_of(all.cache),
          .live = rest_of(all.cache + live) - rest_of(all.cache),
          .spare = rest_of(may_be_idle ? all.cache + live : spare_at_work),
          .under_way = wish_.bytes,
          .needs_cache = needs_cache ? 1U : 0U};
}

void Giver::promise(const Question& question, const Offer& offer) {
  using enum Question::Verb;
  const std::size_t bytes =
      std::max({question.bytes, least_given, offer.cache / least_share_given});
  worker_.start();
  {
    const std::scoped_lock lock(mutex_);
    wish_.bytes = std::min(wish_.bytes + bytes, max_bytes);
    wish_.cache = wish_.cache || question.verb != give_spare || offer.needs_cache == 0;
    wish_.live = wish_.live || question.verb != give_cache;
    wish_.live_at_any_time = wish_.live_at_any_time || question.verb == give_back;
    ++wish_.serial;
  }
  worker_.wake();
}

void Giver::work() {
  grant_wishes(/*asked=*/true);
  if (turns_.are_worth_watching(Clock::now())) report_on_failure([&] { watch_turns(); });
  worker_.keep_period(turns_.are_worth_watching(Clock::now()) ? least_rest / 4 : milliseconds(0));
}

void Giver::watch_turns() {
  const LockedHeap& heap = *runtime_.heaps.find(index_);
  Streams& device = heap.device().streams();
  if (!runtime_.lifecycle.may_call_driver() || device.reset_under_way() != Streams::Reset::none ||
      device.is_stopped())
    return;
  watch_launches();
  if (turns_.look(activity(), Clock::now()) && !reluctance.is_wary(Clock::now())) {
    {
      const std::scoped_lock lock(mutex_);
      if (wish_.bytes == 0) wish_ = {.bytes = turns_.bytes(), .cache = true, .live = true};
    }
    const std::size_t free = heap.memory().info().free;
    const std::uint64_t before = given_;
    if (grant_wishes(/*asked=*/false)) turns_.note_aside(free + (given_ - before));
  }
  if (turns_.is_aside()) turns_.note_free(heap.memory().info().free, Clock::now());
}

bool Giver::grant_wishes(bool asked) {
  const Clock::time_point began = Clock::now();
  Clock::time_point deadline = began + asking_deadline;
  const std::uint64_t before = given_;
  for (std::unique_lock lock(mutex_); wish_.bytes > 0;) {
    const Wish wish = wish_;
    lock.unlock();
    Gift gift;
    if (runtime_.lifecycle.may_call_driver()) report_on_failure([&] { gift = give(wish); });
    const Clock::time_point now = Clock::now();
    if (gift.bytes > 0) {
      reluctance.note_gift(began, now);
      if (gift.held_up) reluctance.note_need(now, /*sure=*/true);
      if (asked) {
        turns_.look(activity(), now);
        turns_.note_gift(gift.bytes, gift.is_live && !wish.live_at_any_time, now);
      }
      deadline = now + asking_deadline;
    } else if (gift.waits) {
      nap(shortest_poll);
    }
    lock.lock();
    given_ += gift.bytes;
    wish_.bytes = minus_or_zero(wish_.bytes, gift.bytes);
    const bool is_spent = gift.bytes == 0 && (!gift.waits || now >= deadline);
    if (wish_.bytes == 0 || (is_spent && wish_.serial == wish.serial)) wish_ = {};
  }
  return given_ != before;
}

Giver::Gift Giver::give(const Wish& wish) {
  const bool may_move = wish.live && spilling_.sees_launches();
  const std::uint64_t launches = spilling_.launches();
  const Clock::time_point idle_at = Clock::now() + watch_launches();
  const bool is_willing = wish.live_at_any_time || idle_at <= Clock::now() + least_idle;
  Gift gift;
  for (const Kind kind : {Kind::device, Kind::managed}) {
    LockedHeap* heap = runtime_.heaps.find(index_, kind);
    if (heap == nullptr || !wish.cache) continue;
    const auto [held, gone, is_late] =
        release_unasked(*heap, std::min(wish.bytes, given_at_once), Clock::now() + longest_hold);
    if (gone > 0 && kind == Kind::device) note_claim(held);
    if (gone > 0) return {.bytes = gone};
    gift.waits = gift.waits || is_late;
  }
  if (!may_move) return gift;
  if (!is_willing) return gift;
  // The move itself begins with a pause.
  const Clock::duration left = idle_at - Clock::now() - time_to_launch;
  if (!wish.live_at_any_time && left.count() > 0) nap(left);
  const auto [held, gone, held_up] = spilling_.make_way_for_neighbour(
      index_, wish.bytes, wish.live_at_any_time ? std::nullopt : std::optional(launches));
  if (gone > 0) note_claim(held);
  return {gone, gift.waits, held_up, /*is_live=*/true};
}

}  // namespace snug::neighbours
