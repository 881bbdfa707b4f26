#include "features/neighbours/petitioner.hpp"

#include "features/neighbours/claim.hpp"

namespace snug::neighbours {
namespace {

using Verb = Question::Verb;

class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  ~Counted() { --count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

 private:
  std::atomic<int>& count_;
};

std::size_t cache_of(const std::vector<Neighbour>& neighbours) {
  std::size_t bytes = 0;
  for (const Neighbour& each : neighbours)
    bytes = std::min<std::size_t>(bytes + each.answer.offer.cache + each.answer.offer.under_way,
                                  max_bytes);
  return bytes;
}

}  // namespace

template <typename Step>
bool Petitioner::quietly(const Step& step) {
  try {
    return step();
  } catch (const Failure& failure) {
    if (!has_complained_.exchange(true))
      report_on_failure([&] { fail(Cause::driver, "cannot ask neighbours: {}", failure.what()); });
    return false;
  }
}

std::vector<std::string> Petitioner::sockets() {
  std::vector<std::string> found;
  quietly([&] {
    found = sockets_for(post_.identity);
    return std::erase(found, post_.socket) > 0;
  });
  return found;
}

std::vector<Neighbour> Petitioner::look_around() {
  std::vector<Neighbour> found;
  quietly([&] { return !(found = neighbourhood_.ask(sockets(), {}, asking_deadline)).empty(); });
  return found;
}

bool Petitioner::pursue(Appeal& appeal, std::size_t lack,
                        const std::function<std::size_t()>& review) {
  for (bool coming = true; coming && lack > 0;) {
    post_.giver.note_activity();
    coming = quietly([&] { return appeal.renew(lack); });
    if (coming || appeal.has_asked()) lack = review();
  }
  return lack == 0;
}

// An attempt that fails may have mapped and unmapped much, so the next waits for more memory.
bool Petitioner::pursue(Appeal& appeal, const Demand& demand, std::size_t beyond) {
  HeapLock& heap = demand.heap;
  std::size_t lack = lack_on_device(demand);
  if (lack == 0) return false;
  std::size_t tried_with = heap.memory().info().free;
  bool met = false;
  // A job that spills has more to do than to wait.
  bool gives_head_start = beyond == 0;
  heap.without_lock([&] {
    pursue(appeal, lack + beyond, [&]() -> std::size_t {
      if (std::exchange(gives_head_start, false) && appeal.has_much_coming()) nap(head_start);
      heap.lock();
      heap->cached_elsewhere = cache_of(appeal.neighbours());
      heap->heard_at = heap->order.now();
      const std::size_t free = heap.memory().info().free;
      lack = std::max<std::size_t>(lack_on_device(demand), 1);
      met = lack == 1 && std::exchange(tried_with, free) != free && demand.attempt();
      if (met) return 0;
      heap.unlock();
      return lack + beyond;
    });
  });
  return met;
}

void Petitioner::note_outcome(bool met) {
  const Clock::time_point now = Clock::now();
  pause_ = met ? milliseconds(0) : std::clamp(2 * pause_.load(), first_pause, longest_pause);
  due_ = now + pause_.load();
  if (!met) post_.giver.reluctance.note_need(now, /*sure=*/false);
}

bool Petitioner::ask(const Demand& demand, bool spills, std::size_t beyond) {
  if (lack_on_device(demand) == 0) return false;
  Appeal made = appeal(spills ? Verb::give_spare : Verb::give_cache, spills);
  const bool met = pursue(made, demand, beyond);
  if (spills) note_outcome(met);
  return met;
}

bool Petitioner::is_owed(std::size_t held, std::size_t lack) const {
  const std::size_t had = post_.giver.claim();
  return held < had && held + lack <= had + (had / share_beyond_a_claim);
}

bool Petitioner::insist(bool owed, const std::function<std::size_t(Appeal&)>& round,
                        const std::function<void()>& pause) {
  const Counted claimant(owed ? post_.claimants : post_.hopefuls);
  if (owed) post_.giver.reluctance.note_need(Clock::now(), /*sure=*/true);
  const bool may_wait = Clock::now() >= waits_again_at_.load();
  Claim claim(owed ? Claim::Rank::owed : Claim::Rank::hopeful, post_.socket);
  for (bool has_waited = false;; has_waited = true) {
    Appeal made = appeal(owed ? Verb::give_back : Verb::give_cache, /*partly=*/false);
    const std::size_t lack = round(made);
    if (lack == 0) return true;
    if (!may_wait || !claim.is_worth_a_wait(made.neighbours(), lack, Clock::now())) {
      if (has_waited) waits_again_at_ = Clock::now() + pause_after_waiting;
      return false;
    }
    pause();
  }
}

bool Petitioner::claim(const Demand& demand) {
  HeapLock& heap = demand.heap;
  const std::size_t first = lack_on_device(demand);
  if (first == 0) return false;
  std::size_t tried_with = heap.memory().info().free;
  const auto is_met = [&] {
    const std::size_t free = heap.memory().info().free;
    return lack_on_device(demand) <= 1 && std::exchange(tried_with, free) != free &&
           demand.attempt();
  };
  const auto round = [&](Appeal& made) -> std::size_t {
    if (is_met() || pursue(made, demand, 0) || is_met()) return 0;
    return std::max<std::size_t>(lack_on_device(demand), 1);
  };
  return insist(is_owed(heap->stats.held.all.current(), first), round,
                [&] { heap.without_lock([] { nap(longest_poll); }); });
}

bool Petitioner::claim_for_others(LockedHeap& heap, std::size_t bytes) {
  if (!is_owed(heap.stats().held.all.current(), bytes)) return false;
  const std::size_t wanted = heap.memory().info().free + bytes;
  const auto lack = [&] { return minus_or_zero(wanted, heap.memory().info().free); };
  const auto round = [&](Appeal& made) { return pursue(made, lack(), lack) ? 0 : lack(); };
  return insist(/*owed=*/true, round, [] { nap(longest_poll); });
}

void Petitioner::ask_while_spilled(std::size_t lack, const std::function<std::size_t()>& take) {
  if (lack == 0) {
    due_ = Clock::now() + first_pause;
    return;
  }
  Appeal made = appeal(Verb::give_spare, /*partly=*/true);
  note_outcome(pursue(made, lack, take));
}

void Petitioner::relieve(Memory& memory, std::size_t untouched) {
  const std::size_t wanted = untouched + (memory.info().total / share_left_on_the_host);
  const auto lack = [&] { return minus_or_zero(wanted, memory.really_free().value_or(unlimited)); };
  const std::size_t first = lack();
  if (first == 0) return;
  const Counted locker(post_.lockers);
  Appeal made = appeal(Verb::give_cache, /*partly=*/true);
  pursue(made, first, lack);
}

bool ask_blindly(Neighbourhood& neighbourhood, std::vector<std::string> sockets, std::size_t bytes,
                 bool partly) {
  Appeal appeal(neighbourhood, std::move(sockets), Verb::give_cache, partly);
  std::map<std::string, std::uint64_t> before;
  std::size_t given = 0;
  while (given < bytes && appeal.renew(bytes - given)) {
    given = 0;
    for (const Neighbour& each : appeal.neighbours()) {
      const std::uint64_t now = each.answer.figures.given;
      given +=
          std::min(bytes, minus_or_zero(now, before.try_emplace(each.socket, now).first->second));
    }
  }
  return given > 0;
}

}  // namespace snug::neighbours
