#pragma once

#include "runtime/deferred_frees.hpp"
#include "runtime/heap_lock.hpp"
#include "runtime/pressure_hooks.hpp"

namespace snug {

class Registry;

// The reclaimer's steps, from the cheapest on.
enum class Stage : std::uint8_t {
  idle_neighbours,  // For a job that is known not to fit: ask other processes now and then.
  moves,            // For the same: send other pages to the host.
  own_frees,        // Wait for the heap's unfinished frees, one event at a time.
  deferred_frees,   // Carry out those that stream callbacks have left.
  rivals,           // Trim the other heaps that draw on the same memory.
  neighbours,       // Ask other processes.
  hooks,            // Ask the program.
  last_round,       // Wait once more, and keep other threads from taking what comes free.
  spill,            // Begin to spill.
  claims,           // Ask other processes once more, and wait for what they were given.
};

inline constexpr std::size_t room_for_a_context = gib;

// Something that lacks memory in a heap: an allocation, a wake, or a trim.
struct Demand {
  HeapLock& heap;  // Locked when a step begins and when it ends.
  std::size_t size = 0;
  std::function<bool()> attempt;  // Under the lock. It uses or releases the heap's own idle memory.
  const std::string* refusal = nullptr;  // Where the attempts leave the driver's words.
  std::optional<PoolId> lender;          // The arena whose free pages it can use wherever they lie.
};

// What to do when memory is short, as an ordered list of steps.
class Reclaimer {
 public:
  // Returns whether an attempt of the demand has succeeded.
  using Step = std::function<bool(const Demand&)>;

  Reclaimer(const Registry& heaps, DeferredFrees& deferred, PressureHooks& hooks);

  // Only before the first heap starts.
  void add(Stage stage, Step step) { steps_.emplace(stage, std::move(step)); }
  // Takes the steps up to `last`, until one succeeds.
  [[nodiscard]] bool meet(const Demand& demand, Stage last) const;

  // For a trim or a lower limit, which cover the frees that were deferred before them.
  void finish_deferred_frees() const { deferred_.drain(); }

  // Lets any heap take the addresses that a reset has destroyed, once the buffers there are
  // freed. The caller holds no lock.
  void yield_lost_addresses() const;

  // Set like the steps, if at all. The first gets a device room for something that is no buffer,
  // and is true if any came; unless `partly`, less than the bytes is of no use. The second ends
  // an out-of-memory message. Neither is called under a heap's lock.
  std::function<bool(int index, std::size_t bytes, bool partly)> ask_others;
  std::function<std::string(const LockedHeap&)> describe_others;
  // The same, for a request that fails with so much free on the device. It is called under the
  // heap's lock, which it gives up for a while, and returns a sentence for the message.
  std::function<std::string(HeapLock&, const Request&, std::size_t)> dump_state;
  // Those that the program has made, and that wait for the allocator before they are queued.
  std::atomic<int> held_up_launches = 0;

 private:
  [[nodiscard]] bool retry(const Demand& demand) const;
  [[nodiscard]] bool trim_rivals(const Demand& demand) const;
  [[nodiscard]] bool run_hooks(const Demand& demand) const;

  const Registry& heaps_;
  DeferredFrees& deferred_;
  PressureHooks& hooks_;
  std::multimap<Stage, Step> steps_;
};

// How much more free memory the device must have, at least. Zero if it is the hard limit that
// stands in the way.
std::size_t lack_on_device(const Demand& demand);

template <typename Attempt>
bool reclaim(HeapLock& heap, Stage last, std::size_t size, const Attempt& attempt,
             const std::string* refusal = nullptr) {
  return heap.owner.services().reclaimer.meet({heap, size, std::cref(attempt), refusal}, last);
}

// For when that has failed: throws the figures, and what would help.
[[noreturn]] void out_of_memory(HeapLock& heap, const Request& request,
                                std::string_view refusal = {});

inline void wait_for_frees(HeapLock& heap) {
  reclaim(heap, Stage::own_frees, 0, [] { return false; });
}

}  // namespace snug
