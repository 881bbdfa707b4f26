#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "heap.hpp"

namespace snug::torch_cuda {

// PyTorch's id and own allocator for each pool. A released pool needs both until it has given all
// its memory back. Safe under the heap's lock, but for `forget_empty`.
class PoolNames {
 public:
  void add(snug_pool pool, PoolId id, std::shared_ptr<caching::CUDAAllocator> source) {
    const std::scoped_lock lock(mutex_);
    names_[pool] = {id, std::move(source)};
  }

  PoolId id_of(snug_pool pool) {
    const std::scoped_lock lock(mutex_);
    const auto found = names_.find(pool);
    return found != names_.end() ? found->second.id : PoolId{0, 0};
  }

  std::vector<snug_pool> pools_of(PoolId id) {
    const std::scoped_lock lock(mutex_);
    std::vector<snug_pool> found;
    for (const auto& [pool, name] : names_) {
      if (name.id == id) found.push_back(pool);
    }
    return found;
  }

  // True once so many have been released that `forget_empty` is worth its walk of the heap.
  bool note_release(snug_pool pool) {
    const std::scoped_lock lock(mutex_);
    released_.insert(pool);
    return released_.size() >= crowd_;
  }

  // `list` gives the pools that hold memory.
  template <typename List>
  void forget_empty(const List& list) {
    std::unique_lock lock(mutex_);
    const std::set<snug_pool> released = released_;
    lock.unlock();
    const std::set<snug_pool> holding = list();
    std::map<snug_pool, Name> gone;  // An allocator's destructor runs without the lock.
    const std::scoped_lock again(mutex_);
    for (const snug_pool pool : released) {
      if (holding.contains(pool)) continue;
      gone.insert(names_.extract(pool));
      released_.erase(pool);
    }
    crowd_ = std::max(least_crowd, 2 * released_.size());
  }

 private:
  struct Name {
    PoolId id;
    std::shared_ptr<caching::CUDAAllocator> source;
  };
  static constexpr size_t least_crowd = 64;

  std::mutex mutex_;
  std::map<snug_pool, Name> names_;
  std::set<snug_pool> released_;
  size_t crowd_ = least_crowd;
};

}  // namespace snug::torch_cuda
