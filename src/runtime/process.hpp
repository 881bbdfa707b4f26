// The events in a process's life that an allocator has to heed.
#pragma once

#include <atomic>
#include <thread>

#include "backend/registry.hpp"
#include "base/lock_by.hpp"
#include "runtime/sighting.hpp"

namespace snug {

enum class Phase : std::uint8_t {
  running,
  exiting,
  stuck,  // Exiting, with a thread of ours left in the driver, where it holds a heap's lock.
  forked,
};

// How far an allocator's process has come.
struct Lifecycle {
  // False in a forked child and at exit, unless there is no driver. A free then does nothing, and
  // the allocator must not be destroyed.
  [[nodiscard]] bool may_call_driver() const {
    return phase.load(std::memory_order_relaxed) == Phase::running;
  }
  void refuse_if_forked() const {
    if (phase == Phase::forked) fail_in_forked_child(backend);
  }

  const char* backend = nullptr;
  std::atomic<Phase> phase = Phase::running;
  std::atomic<bool> hears_of_exit = false;
};

class ProcessListener {
 public:
  virtual void before_fork() = 0;
  virtual void after_fork(bool in_child) = 0;
  virtual void at_exit() = 0;   // May be called more than once.
  virtual void after_exit() {}  // Once the static destructors of our users have run.
  virtual void sighted(const Sighting& /*sighting*/) {}

 protected:
  ~ProcessListener() = default;
};

void listen(ProcessListener& listener);
void stop_listening(ProcessListener& listener);
// Tells all listeners, even after an error, and throws the first. One that comes later is told of
// the sightings that still hold.
void announce(const Sighting& sighting);

// Exit handlers run in reverse order. Called once a driver has started, this puts ours before the
// driver's own.
void exit_before(std::string_view driver);

// For use at exit, where a lock may be held for good: by a thread that a driver or a disk keeps
// waiting, or by the very thread whose signal handler called `exit`.
template <typename Mutex>
bool comes_free(Mutex& mutex) {
  if (!lock_by(mutex, std::chrono::steady_clock::now() + std::chrono::seconds(5))) return false;
  mutex.unlock();
  return true;
}

}  // namespace snug
