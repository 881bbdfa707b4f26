#include "runtime/process.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <set>

#include "base/check.hpp"
#include "base/error.hpp"
#include "base/program_clock.hpp"
#include "runtime/descriptor.hpp"
#include "runtime/stacks/stacks.hpp"

namespace snug {
namespace {

struct Audience {
  std::mutex mutex;
  std::vector<ProcessListener*> listeners;
  std::set<std::string, std::less<>> drivers;
  std::vector<Sighting> standing;
  bool exiting = false;
};

// Never destroyed: allocators may be made and destroyed by static destructors.
Audience& audience() {
  static auto* const all = new Audience();
  return *all;
}

void announce_fork() {
  audience().mutex.lock();
  for (ProcessListener* listener : audience().listeners) listener->before_fork();
  Descriptor::before_fork();
  hold_stacks_for_fork();
}

template <bool InChild>
void announce_forked() {
  if (InChild) ProgramClock::restart_after_fork();
  release_stacks_after_fork(InChild);
  Descriptor::after_fork(InChild);
  for (ProcessListener* listener : audience().listeners) listener->after_fork(InChild);
  audience().mutex.unlock();
}

void announce_exit() {
  const std::scoped_lock lock(audience().mutex);
  audience().exiting = true;
  for (ProcessListener* listener : audience().listeners) listener->at_exit();
}

[[gnu::destructor]] void announce_end() {
  if (!comes_free(audience().mutex)) return;
  const std::scoped_lock lock(audience().mutex);
  for (ProcessListener* listener : audience().listeners) {
    report_on_failure([&] { listener->after_exit(); });
  }
}

// At load time, so that no fork finds this half done.
[[gnu::constructor]] void watch_forks() {
  audience();
  SNUG_CHECK(pthread_atfork(announce_fork, announce_forked<false>, announce_forked<true>) == 0);
}

void keep_if_standing(std::vector<Sighting>& standing, Sighting sighting) {
  using enum Sighting::What;
  if (sighting.is_of_a_reset()) return;
  const bool ends = sighting.what == capture_ended;
  if (ends) sighting.what = capture_begins;
  const auto same = std::ranges::find(standing, sighting);
  if (ends) {
    if (same != standing.end()) standing.erase(same);
  } else if (same == standing.end() || sighting.what == capture_begins) {
    standing.push_back(sighting);
  }
}

}  // namespace

void announce(const Sighting& sighting) {
  Audience& all = audience();
  const std::scoped_lock lock(all.mutex);
  keep_if_standing(all.standing, sighting);
  for_each_despite_errors(all.listeners, [&](ProcessListener* each) { each->sighted(sighting); });
}

void listen(ProcessListener& listener) {
  Audience& all = audience();
  const std::scoped_lock lock(all.mutex);
  for (const Sighting& sighting : all.standing) listener.sighted(sighting);
  all.listeners.push_back(&listener);
  if (all.exiting) listener.at_exit();
}

void stop_listening(ProcessListener& listener) {
  const std::scoped_lock lock(audience().mutex);
  std::erase(audience().listeners, &listener);
}

void exit_before(std::string_view driver) {
  Audience& all = audience();
  const std::scoped_lock lock(all.mutex);
  if (all.exiting || all.drivers.contains(driver)) return;
  if (std::atexit(announce_exit) != 0) throw std::bad_alloc();
  all.drivers.emplace(driver);
}

}  // namespace snug
