// The numbers that steer spilling. None of them bears on correctness.
#pragma once

#include <array>
#include <utility>

#include "placement/tuning.hpp"

namespace snug::spilling {

// Counted in launches.
using Time = std::uint64_t;

// ---- Waiting ----

// A driver's queue holds about a thousand launches, and even large kernels take a few milliseconds.
inline constexpr std::chrono::seconds move_deadline(3);
inline constexpr unsigned most_pause_doublings = 8;
// A launch goes unseen rather than wait longer for a heap, whose holder may be waiting for it.
inline constexpr std::chrono::milliseconds looking_deadline(50);
// A job that spills now and then keeps its host pages.
inline constexpr std::chrono::seconds life_of_a_spare(10);

// ---- Moves ----

// Each move drains the device, and the first and last copies of it overlap with nothing.
constexpr std::size_t batch_for(std::size_t held) {
  return std::max(std::min(512 * mib, held / 4), held / 16);
}
// Copying this much free memory takes about as long as starting another copy.
inline constexpr std::size_t least_hole = 256 * kib;
// While buffers come in, so much free memory is left for the temporaries.
constexpr std::size_t free_kept_for(std::size_t held) {
  return batch_for(held) / 2;
}
// A growing job gets this much room ahead, and twice as much each time, up to a batch.
inline constexpr std::size_t first_room_ahead = 128 * mib;
// When the driver refuses a call whose need is unknown, so much is sent out before each new try.
inline constexpr std::array room_for_others{256 * mib, gib, 4 * gib};

// ---- Foresight ----

// Free memory that will not be needed soon rests longest, and then a pool that spills first.
inline constexpr Time long_rest = Time{1} << 60;
inline constexpr Time rest_of_the_first = long_rest / 2;
inline constexpr Time age_of_unseen = 1024;  // Of the buffers that were live when looking began.
// A page is fetched ahead only in place of one that is needed this many times later.
inline constexpr Time lead_of_a_prefetch = 2;
inline constexpr Time lead_beyond_a_batch = 8;
inline constexpr std::size_t taken_per_launch = 16 * mib;  // Of free memory, as the job grows.
// Some programs free a temporary before they launch the kernels that use it.
inline constexpr std::size_t frees_remembered = 32;
inline constexpr Time life_of_a_temporary = 16;

// ---- Use in place ----

inline constexpr Time life_of_a_survey = 256;
inline constexpr std::size_t least_priced = 64 * mib;  // A smaller move is mostly overhead.
inline constexpr std::chrono::milliseconds cost_of_a_standstill(1);
// A kernel is tried so often, unless it takes this many times as long as a move.
inline constexpr int most_trials = 3;
inline constexpr int clear_miss = 4;
inline constexpr std::size_t most_verdicts = 4096;

// ---- Neighbours ----

// A job that gets its pages back also needs room for its temporaries.
inline constexpr std::size_t room_to_work = 128 * mib;
inline constexpr std::size_t least_taken = 64 * mib;
// A job that makes way while it works leaves the room alone for so long.
inline constexpr std::chrono::milliseconds time_to_take_room(250);
// A job that has made way keeps its host pages for the next turn.
inline constexpr std::chrono::minutes longest_turn(5);

// ---- Coming back ----

// A step takes about as many launches as it has buffers, or more.
inline constexpr Time least_calm = 128;
// Memory that is short again within this many calms was needed for every step.
inline constexpr Time calms_of_a_relapse = 16;
inline constexpr Time launches_per_look_at_room = 1024;

}  // namespace snug::spilling
