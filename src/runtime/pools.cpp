#include "runtime/pools.hpp"

#include <new>

namespace snug {

HoldId new_hold_id() {
  static std::atomic<HoldId> last = 0;
  return ++last;
}

Pools::~Pools() {
  if (has_key_) pthread_key_delete(key_);
}

PoolId Pools::add(Pool pool) {
  if (pool.source.allocate && pool.strategy == StrategyName::paged) {
    fail(Cause::invalid_argument,
         "a pool with its own allocate function cannot be paged; choose segments or buffers");
  }
  const std::scoped_lock lock(mutex_);
  return pools_.emplace(new_hold_id(), std::move(pool)).first->first;
}

std::map<PoolId, Pool>::iterator Pools::position_of(PoolId id) {
  const auto found = pools_.find(id);
  if (found == pools_.end()) {
    fail(Cause::invalid_argument,
         "there is no pool {}: it was released, or is not this allocator's", id);
  }
  return found;
}

Pool Pools::find(PoolId id) {
  const std::scoped_lock lock(mutex_);
  return position_of(id)->second;
}

Pools::Entry Pools::remove(PoolId id) {
  const std::scoped_lock lock(mutex_);
  return pools_.extract(position_of(id));
}

void Pools::put_back(Entry entry) {
  const std::scoped_lock lock(mutex_);
  pools_.insert(std::move(entry));
}

PoolId Pools::use(PoolId id) {
  if (id == no_pool && !has_key_) return no_pool;
  const std::scoped_lock lock(mutex_);
  if (id != no_pool && id != declined) position_of(id);
  make_key();
  const PoolId previous = to_address(pthread_getspecific(key_));
  if (pthread_setspecific(key_, to_pointer(id)) != 0) throw std::bad_alloc();
  return previous;
}

void Pools::set_default(PoolId id) {
  const std::scoped_lock lock(mutex_);
  if (id != no_pool) position_of(id);
  make_key();
  default_ = id;
}

void Pools::make_key() {
  if (!has_key_ && pthread_key_create(&key_, nullptr) != 0) throw std::bad_alloc();
  has_key_ = true;
}

std::string Pools::current_tag() {
  const std::scoped_lock lock(mutex_);
  const auto found = pools_.find(current());
  return found == pools_.end() ? "" : found->second.tag;
}

Spill Pools::current_spill() {
  const std::scoped_lock lock(mutex_);
  const auto found = pools_.find(current());
  return found == pools_.end() ? Spill::as_needed : found->second.spill;
}

bool Pools::has_tag(std::string_view tag) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(pools_, [&](const auto& each) { return each.second.tag == tag; });
}

}  // namespace snug
