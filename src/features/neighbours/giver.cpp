#include "features/neighbours/giver.hpp"

namespace snug::neighbours {
namespace {

bool comes_to_rest(const HeapLock& heap, Deadline deadline) {
  Streams& device = heap->order.streams.device();
  if (heap->order.captures.under_way(device)) return false;
  const Event event(device);
  return device.try_record_device(event.handle()) && event.wait_until(deadline);
}

// The driver takes a plain allocation back only once the device is idle, and the heap would stay
// locked until then. True if it was not idle by the deadline.
bool release_for_others(const HeapLock& heap, std::size_t bytes, Deadline deadline) {
  const std::size_t before = heap->stats.held.all.current();
  bool late = false;
  heap->arenas.for_each([&](Arena& arena) {
    Usage& usage = arena.usage;
    const std::size_t wanted = minus_or_zero(bytes, before - heap->stats.held.all.current());
    if (wanted == 0 || !may_give(arena) || usage.cached() == 0) return;
    if (arena.strategy->paged() == nullptr && !comes_to_rest(heap, deadline)) {
      late = true;
      return;
    }
    arena.strategy->release(minus_or_zero(usage.cached(), wanted), Release::all);
    usage.peak = std::min(usage.peak, usage.held());
  });
  return late;
}

}  // namespace

Clock::duration Giver::watch_launches() {
  return reluctance.wait_for_idleness(spilling_.launches(), Clock::now());
}

Offer Giver::offer(const Offer& all, bool is_crowded) {
  const bool may_be_idle = watch_launches() <= least_idle && spilling_.sees_launches();
  const bool needs_cache = is_crowded || reluctance.is_wary(Clock::now());
  const std::size_t live = spilling_.sees_launches() ? all.live : 0;
  const std::scoped_lock lock(mutex_);
  const auto rest_of = [&](std::size_t bytes) { return minus_or_zero(bytes, wish_.bytes); };
  return {.cache = rest_of(all.cache),
          .live = rest_of(all.cache + live) - rest_of(all.cache),
          .spare = rest_of(may_be_idle ? all.cache + live : (needs_cache ? 0 : all.cache)),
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
  const Clock::time_point began = Clock::now();
  Clock::time_point deadline = began + asking_deadline;
  for (std::unique_lock lock(mutex_); wish_.bytes > 0;) {
    const Wish wish = wish_;
    lock.unlock();
    Gift gift;
    if (runtime_.lifecycle.may_call_driver()) report_on_failure([&] { gift = give(wish); });
    const Clock::time_point now = Clock::now();
    if (gift.bytes > 0) {
      reluctance.note_gift(began, now);
      if (gift.held_up) reluctance.note_need(now, /*sure=*/true);
      deadline = now + asking_deadline;
    }
    lock.lock();
    given_ += gift.bytes;
    wish_.bytes = minus_or_zero(wish_.bytes, gift.bytes);
    const bool is_spent = gift.bytes == 0 && (!gift.waits || now >= deadline);
    if (wish_.bytes == 0 || (is_spent && wish_.serial == wish.serial)) wish_ = {};
    if (wish_.bytes == 0) return;
    lock.unlock();
    nap(shortest_poll);  // The program's threads get the heap.
    lock.lock();
  }
}

Giver::Gift Giver::give(const Wish& wish) {
  for (const Kind kind : {Kind::device, Kind::managed}) {
    LockedHeap* heap = runtime_.heaps.find(index_, kind);
    if (heap == nullptr || !wish.cache) continue;
    const Gift gift = give_cache(*heap, std::min(wish.bytes, given_at_once));
    if (gift.bytes > 0 || gift.waits) return gift;
  }
  if (!wish.live || !spilling_.sees_launches()) return {};
  const std::uint64_t launches = spilling_.launches();
  if (!wish.live_at_any_time) {
    const Clock::duration left = watch_launches();
    if (left > least_idle) return {};
    nap(left / 2);  // The move itself begins with a pause.
  }
  const auto [held, gone, held_up] = spilling_.make_way_for_neighbour(
      index_, wish.bytes, wish.live_at_any_time ? std::nullopt : std::optional(launches));
  if (gone > 0) note_claim(held);
  return {.bytes = gone, .held_up = held_up};
}

Giver::Gift Giver::give_cache(LockedHeap& locked, std::size_t bytes) {
  HeapLock heap(locked, std::defer_lock);
  if (!lock_by(heap, Clock::now() + first_pause)) return {.waits = true};
  if (heap->arenas.kept() == 0 ||
      locked.device().streams().reset_under_way() != Streams::Reset::none)
    return {};
  const std::size_t held = heap->stats.held.all.current();
  const auto gone = [&] { return held - heap->stats.held.all.current(); };
  if (!heap->order.all_finished_up_to(heap->order.now())) let_launches_follow(heap);
  bool waits = false;
  for (const auto deadline = Clock::now() + longest_hold; !waits;) {
    const auto event = heap->collector.next_wait(heap->order.now(), Blocking::no);
    waits = release_for_others(heap, bytes, deadline);
    if (gone() > 0 || !event) break;
    waits = !event->wait_until(deadline);
  }
  if (gone() > 0 && locked.kind() == Kind::device) note_claim(held);
  return {gone(), waits};
}

}  // namespace snug::neighbours
