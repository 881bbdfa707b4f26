#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>

#include "heap/heap.hpp"

namespace snug {

// A user's own way to get device memory. `allocate` returns null if there is none.
struct Source {
  std::function<void*(std::size_t size, int device)> allocate;
  std::function<void(void* pointer, std::size_t size, int device)> release;
};

struct Pool {
  std::string tag;
  StrategyName strategy = StrategyName::automatic;  // Then the heap's.
  Pin pin = Pin::none;
  Source source;
  Spill spill = Spill::as_needed;
};

// Never zero, and never the same twice.
HoldId new_hold_id();

// The pools that have not been released, and which one each thread uses. Their memory is in the
// heaps, which make an arena for a pool when they first meet it.
class Pools {
 public:
  using Entry = std::map<PoolId, Pool>::node_type;
  static constexpr PoolId declined = ~PoolId{0};  // Not even the default pool.

  Pools() = default;
  ~Pools();
  Pools(const Pools&) = delete;
  Pools& operator=(const Pools&) = delete;

  PoolId add(Pool pool);
  // These fail for a pool that does not exist.
  [[nodiscard]] Pool find(PoolId id);
  Entry remove(PoolId id);
  // Returns the thread's choice before: a pool, `declined`, or no_pool if it follows the default.
  PoolId use(PoolId id);
  // For the threads that have not chosen.
  void set_default(PoolId id);

  void put_back(Entry entry);
  void end_default(PoolId id) { default_.compare_exchange_strong(id, no_pool); }

  [[nodiscard]] PoolId current() const {
    if (!has_key_.load(std::memory_order_acquire)) return no_pool;
    const PoolId chosen = to_address(pthread_getspecific(key_));
    if (chosen == no_pool) return default_.load(std::memory_order_relaxed);
    return chosen == declined ? no_pool : chosen;
  }

  // Empty if the thread has no pool.
  [[nodiscard]] std::string current_tag();
  [[nodiscard]] Spill current_spill();
  [[nodiscard]] bool has_tag(std::string_view tag);

  std::mutex& mutex() { return mutex_; }

 private:
  std::map<PoolId, Pool>::iterator position_of(PoolId id);
  void make_key();

  std::mutex mutex_;
  std::map<PoolId, Pool> pools_;
  pthread_key_t key_{};  // Unlike a thread_local, it can be one for each allocator.
  std::atomic<bool> has_key_ = false;
  std::atomic<PoolId> default_ = no_pool;
};

}  // namespace snug
