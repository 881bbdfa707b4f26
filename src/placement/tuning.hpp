// The numbers that steer placement. None of them bears on correctness.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/units.hpp"

namespace snug::tuning {

// ---- The budget ----

// How far held memory may exceed the peak of allocated bytes before it is worth an effort.
inline constexpr std::size_t least_slack = 8 * mib;
constexpr std::size_t slack_for(std::size_t peak) {
  return std::max(peak / 100, least_slack);
}
inline constexpr std::size_t cheap_slack_share = 4;  // Where the calls that it spares cost little.
// Growth this large is first checked against the device's free memory, so that a hopeless request
// does not take the whole card from other processes on its way to failing.
inline constexpr std::size_t checked_growth = gib;
// Left to the driver as a last resort: it needs device memory of its own to map pages.
inline constexpr std::size_t driver_margin = 32 * mib;
// Where this many pages of cache are stranded, releasing one more makes no difference, and the next
// small request would have to make it again.
inline constexpr std::size_t stranded_pages = 16;
// There may be thousands of pools, one for each graph, so their ranges are this share of the usual.
inline constexpr std::size_t small_pool_ranges = 1024;
inline constexpr std::size_t large_pool_ranges = 32;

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
// An arena that overflows looks at all its holes once in as many misses as it has of these.
inline constexpr std::size_t held_per_quick_look = 32 * mib;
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

// ---- Several streams ----

inline constexpr std::size_t little_idle = 8 * mib;  // A merge may hide this from other streams.
// Free space becomes stream-affine when other streams hold this many times the slack, and stays so
// until this many misses in a row find nothing waiting.
inline constexpr std::size_t busy_slacks = 4;
inline constexpr std::size_t calm_misses = 64;
inline constexpr std::size_t longest_pause = 1024;  // In chances to join a stream's own blocks.
// So many large allocations by one stream pay for the events that hand its memory to the next.
inline constexpr std::size_t long_turn = 64;

// ---- A host that runs ahead ----

inline constexpr auto longest_wait = 50ms;  // Of all waits for one request.
// Of frees behind an event. Writing and reading this much takes the fastest device several times as
// long as the host needs to wake and launch again.
inline constexpr std::size_t plenty_queued = 512 * mib;
inline constexpr std::size_t least_excess = 256 * mib;  // Less growth is worth no wait.
inline constexpr std::size_t least_backlog = 16 * mib;  // Less does not show a slow device.
// The device takes some fifty times as long over this as it stands idle when it runs dry once.
inline constexpr std::size_t freed_per_drain = 16 * gib;
// A device that is merely slow for a while gets a few tries before requests stop waiting.
inline constexpr std::size_t timeouts_before_pause = 4;
inline constexpr std::size_t most_timeouts_counted = 12;
inline constexpr std::size_t turns_after_a_wait = 1024;  // These end with an event.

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
inline constexpr std::size_t perches_watched = 4;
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

// ---- The plain strategies, with the sizes of PyTorch's and MLX's allocators ----

inline constexpr std::size_t segment_rounding = 2 * mib;  // And the size of a small segment.
inline constexpr std::size_t medium_segment = 20 * mib;   // For requests under `medium_size`.
inline constexpr std::size_t buffer_excess = 8 * kib;  // A cached buffer must have less to spare.
// In a registered pool, so many later frees make a block due that other streams used. The lesser
// number is for when they weigh more than the pool's peak.
inline constexpr std::size_t most_lag = 8;
inline constexpr std::size_t least_lag = 2;

}  // namespace snug::tuning
