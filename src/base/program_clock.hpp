// A clock of the time that the program has had to itself. It stands still while any of its threads
// is in a part of an allocation or a free that may take long, and while pages move.
#pragma once

#include <chrono>
#include <cstdint>

namespace snug {

class ProgramClock {
 public:
  using Reading = std::uint32_t;  // In microseconds. It wraps around.

  // Stops the clock while it lives. Pauses may nest and overlap.
  class Pause {
   public:
    Pause() { count_pauses(1); }
    ~Pause() { count_pauses(-1); }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
  };

  static Reading now();
  // For spans of up to half an hour.
  static std::chrono::microseconds since(Reading start);
  // In a child, the threads that held it are gone.
  static void restart_after_fork();

 private:
  static void count_pauses(int change);
};

}  // namespace snug
