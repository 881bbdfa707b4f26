#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <ctime>

namespace snug {

// Unlike yielding, this gives the processor to a thread of lower priority. The C library's call is
// a point at which pthread_cancel ends a thread, and an allocation cannot be unwound halfway.
inline void nap(std::chrono::nanoseconds time) {
  constexpr std::chrono::seconds second(1);
  const timespec request{.tv_sec = time / second, .tv_nsec = (time % second).count()};
  syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &request, nullptr);
}

}  // namespace snug
