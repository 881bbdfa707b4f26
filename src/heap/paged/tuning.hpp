// The numbers that steer the `paged` strategy. None of them bears on correctness.
#pragma once

#include <chrono>
#include <cstddef>

#include "base/units.hpp"

namespace snug::tuning {

// ---- The price of tightness ----

// What the heap's own work is taken to cost. Nothing is timed, so a job always gets one layout.
using Cost = std::chrono::nanoseconds;
using namespace std::chrono_literals;

inline constexpr Cost cost_of_mapping = 30us;   // One page, in an alias.
inline constexpr Cost cost_of_trading = 90us;   // Unmapping, releasing, making and mapping one.
inline constexpr Cost cost_of_looking = 100ns;  // At one hole or alias.

// A job that repeats needs a few dozen aliases at its start. Each stream adds to them.
inline constexpr Cost allowance_per_stream = 12ms;
inline constexpr std::size_t streams_with_allowance = 4;
inline constexpr Cost allowance_per_gib_held = 1ms;
// About what an allocation and its free save against PyTorch's allocator.
inline constexpr Cost allowance_per_free = 500ns;
// A heap that shrinks to a quarter of its most starts over.
inline constexpr std::size_t restart_share = 4;
// A long calm must not pay for a long stall.
inline constexpr Cost most_allowance = 50ms;
// More is kept back for when the heap is far over its peak, and is all there at 1/5 over.
inline constexpr Cost reserve = 6ms;
inline constexpr std::size_t reserve_share = 5;
// The heap may also go into debt by this much to avoid growing.
inline constexpr Cost worth_of_a_gib = 25ms;

// ---- How much a miss looks at ----

inline constexpr std::size_t blocks_looked_at = 64;  // In one index of free blocks.
inline constexpr std::size_t gaps_looked_at = 64;
inline constexpr std::size_t most_aliases = 256;
// Every mapping costs the driver some host memory.
inline constexpr std::size_t base_mappings = 8192;
inline constexpr std::size_t mappings_per_page = 8;

// ---- When to lend ----

// The budget's slack is there to spare aliases, so a job earns it by needing this many.
inline constexpr std::size_t aliases_for_all_slack = 16;
// An alias maps every page of a block again, however few of them the holes supply. So the holes
// must spare this share of the heap, or the block grows by all that it lacks.
inline constexpr std::size_t least_spared_share = 500;
// They must also spare more than the annex has left over, whose page a loan would share.
inline constexpr std::size_t least_spared = 12 * mib;
// A request regrows a buffer if one of the last few frees left a hole that is up to 1/16 too small.
// The heap then takes up to 1/16 over its peak rather than lend.
inline constexpr std::size_t regrowth_frees = 4;
inline constexpr std::size_t regrowth_step_share = 16;
inline constexpr std::size_t regrowth_slack_share = 16;

// ---- The annex ----

// A block is kept off one that is this many times its size.
inline constexpr std::size_t annex_ratio = 8;
// While the job is loading, three times is enough across this size, at which PyTorch's allocator
// keeps blocks apart too.
inline constexpr std::size_t medium_size = 10 * mib;
inline constexpr std::size_t annex_ratio_across = 3;
// A gap this wide has the annex at its upper end.
inline constexpr std::size_t wide_gap = gib;
inline constexpr std::size_t steps_to_perch = 8;  // Over free blocks and gaps.
inline constexpr std::size_t pins_watched = 4;
inline constexpr std::size_t blocks_per_perch = 3;  // After that many, the perch is no temporary.
// A block that is gone within this many frees was a temporary too, and closes the annex for a
// while.
inline constexpr std::size_t frees_of_a_short_life = 256;
inline constexpr std::size_t frees_with_annex_closed = 4096;
// A job that grows this often in a row is past its temporaries, and may use the annex again.
inline constexpr std::size_t growths_to_reopen_annex = 8;
// A heap that can grow by less than this share has no room for an annex.
inline constexpr std::size_t nearly_full_share = 8;

// ---- Page sizes ----

// The driver charges per page, not per byte, so pages should be big. But a page that holds any live
// byte can be neither released nor lent whole, so each hole strands about one. Tying the size to
// the heap's keeps that loss a small share.
inline constexpr std::size_t pages_per_heap = 200;
inline constexpr std::size_t least_page = 14 * mib;
// Trading leaves gaps, and so more holes than lending does.
inline constexpr std::size_t least_traded_page = 6 * mib;
inline constexpr std::size_t largest_page = 32 * mib;
inline constexpr std::size_t most_pages_per_block = 8192;
// As the room runs out, the loss decides whether the job runs at all.
inline constexpr std::size_t pages_per_room = 1536;
inline constexpr std::size_t least_page_for_room = 4 * mib;
inline constexpr std::size_t frees_until_asked_again = 4096;  // While the device seems full.
// A job that grows again and again with hardly a free between is loading what it will keep.
inline constexpr std::size_t growths_of_loading = 2;
inline constexpr std::size_t frees_while_loading = 4;
// Growth by less than `medium_size` is rounded up towards it, by at most this share of the heap.
inline constexpr std::size_t ahead_share = 256;
inline constexpr std::size_t ahead_share_while_loading = 32;

}  // namespace snug::tuning
