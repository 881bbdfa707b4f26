// The numbers that steer neighbours. None of them bears on correctness.
#pragma once

#include <chrono>

#include "base/units.hpp"

namespace snug::neighbours {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;

// ---- Asking ----

// For an answer, and then for the next part of what was promised.
inline constexpr seconds asking_deadline(1);
inline constexpr milliseconds longest_doubt(250);
inline constexpr std::size_t least_progress = 32 * mib;
inline constexpr microseconds shortest_poll(300);
inline constexpr milliseconds longest_poll(5);
// Longer than a training step, and than the exit of a process that has failed.
inline constexpr seconds claim_deadline(5);
inline constexpr std::size_t share_beyond_a_claim = 4;  // Its peaks vary.
inline constexpr milliseconds stalemate(250);
inline constexpr std::size_t samples_of_hope = 10;
// Libraries try requests that they expect to fail, so a wait in vain is not repeated at once.
inline constexpr seconds pause_after_waiting(30);
// A process that is loading lets this much of a gift come, rather than be short at each request.
inline constexpr milliseconds head_start(20);
// A job that spills asks again and again. The pause doubles while nobody has anything.
inline constexpr milliseconds first_pause(50);
inline constexpr milliseconds longest_pause(400);
// The host never refuses memory, so a heap looks at what is left each time it has grown this much.
inline constexpr std::size_t growth_per_look = 64 * mib;
inline constexpr std::size_t share_left_on_the_host = 16;

// ---- Giving ----

// A process that is short is mostly growing, so it gets at least this share of the cache.
inline constexpr std::size_t least_share_given = 4;
inline constexpr std::size_t least_given = 64 * mib;
// The program gets its heap back between two of these.
inline constexpr std::size_t given_at_once = 2 * gib;
// The heap stays locked for at most so long while the device finishes its work.
inline constexpr milliseconds longest_hold(250);
inline constexpr int tries_to_trim = 8;
// The figures do without a heap that stays locked for this long.
inline constexpr microseconds glance(200);
inline constexpr std::size_t most_callers = 64;

// ---- Turns ----

// A pause this long is not part of a turn.
inline constexpr milliseconds least_rest(20);
inline constexpr std::size_t turns_to_expect_another = 2;

// ---- Idleness ----

// Longer than a working job's pauses between launches, and short beside any move.
inline constexpr milliseconds least_idle(2);
// A job that has made way and soon needs its memory while the taker is busy has been mistaken for
// an idle one. It must then be idle for much longer, and that wears off.
inline constexpr seconds soon(1);
inline constexpr milliseconds idle_after_a_mistake(50);
inline constexpr seconds most_idle(4);
inline constexpr int growth_of_idle = 8;
inline constexpr seconds least_half_life(5);
inline constexpr int moves_per_half_life = 20;

}  // namespace snug::neighbours
