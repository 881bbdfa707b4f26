#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "heap.hpp"
#include "pool_names.hpp"

namespace snug::torch_cuda {

// PyTorch's counted pools, and the filters that send allocations to them.
class Pools {
 public:
  using Filter = std::function<bool(cudaStream_t)>;

  void retain(c10::DeviceIndex device, PoolId id, std::shared_ptr<caching::CUDAAllocator> source);
  void release(c10::DeviceIndex device, PoolId id);
  // Gives back what the pool does not need, on every device.
  void trim(PoolId id);
  // From now on the pool serves requests from whole driver allocations, and keeps them. False, and
  // nothing changes, if it must have the same layout on all ranks and it is too late for that.
  bool prepare_to_register(PoolId id, bool symmetric);
  int use_count(c10::DeviceIndex device, PoolId id);
  void forbid_splitting(c10::DeviceIndex device, PoolId id);

  void begin(c10::DeviceIndex device, PoolId id, Filter filter);
  void end(c10::DeviceIndex device, PoolId id);
  // PyTorch never ends the route of a capture that failed. Not for the start of a capture.
  void end_failed_captures();
  void note_capture_has_begun();

  [[nodiscard]] bool any_route() const { return any_route_.load(std::memory_order_acquire); }
  // Zero if no filter takes the stream.
  snug_pool route(c10::DeviceIndex device, cudaStream_t stream);

  // A MemPool's own allocator runs under the heap's lock, and may call Python, which frees tensors.
  static bool inside_source();

  // The same for a workspace, which must not sleep: a tagged pool gets a twin without the tag. The
  // thread must be in no pool.
  snug_pool route_workspace(c10::DeviceIndex device, cudaStream_t stream);
  // Those that serve ordinary requests too when memory is short.
  void set_lending(c10::DeviceIndex device, PoolId id, bool lends);
  // A pool borrows only from what it had before a late registration.
  std::vector<snug_pool> lenders(c10::DeviceIndex device, snug_pool borrower);
  snug_pool pool_of(c10::DeviceIndex device, PoolId id);
  // {0, 0} for what is not PyTorch's pool. Safe under the heap's lock.
  PoolId id_of(snug_pool pool) { return names_.id_of(pool); }

 private:
  using Key = std::pair<c10::DeviceIndex, PoolId>;

  struct Entry {
    int uses = 0;
    bool splits = true;
    bool lends = false;
    bool registered = false;
    bool registered_late = false;  // After its first use.
    bool tagged = false;
    snug_pool twin = 0;
    snug_pool unregistered = 0;  // Has the pages from before a late registration.
    bool unregistered_is_kept = false;
    std::shared_ptr<caching::CUDAAllocator> source;
    snug_pool pool = 0;  // Made on first use, when all its options are known.

    [[nodiscard]] bool keeps() const { return source || !splits || registered; }
  };

  struct Route {
    Key key;
    snug_pool pool = 0;
    Filter filter;
    cudaStream_t origin = nullptr;
    std::thread::id thread;
    bool of_graph = false;   // Its filter belongs to the graph, and dies with it.
    bool announced = false;  // As a capture.
    bool seen = false;       // The capture has been seen to begin.
  };

  Entry& entry_of(const Key& key);
  snug_pool pool_of(const Key& key);
  const Route* find_route(c10::DeviceIndex device, cudaStream_t stream);
  void keep_unregistered(const Key& key);
  void release(snug_pool pool);
  static void withdraw(Route& route);
  void end_failed_captures(bool own_have_begun);
  template <typename Predicate>
  void end_if(const Predicate& ends);

  std::mutex mutex_;  // Guards the next two.
  std::map<Key, Entry> entries_;
  std::list<Route> routes_;  // The newest first.
  std::atomic<bool> any_route_ = false;
  PoolNames names_;
};

}  // namespace snug::torch_cuda
