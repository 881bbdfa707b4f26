// The part of DeviceAllocator that serves pools, captures and other processes.
#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/device_allocator.hpp"
#include "runtime/source_memory.hpp"

namespace snug {
namespace {

struct TrackedSource {
  TrackedSource(SourceMemory memory, AddressBook& book, DeviceAllocator& owner)
      : raw(std::move(memory)), tracked(raw, book, owner) {}

  SourceMemory raw;
  TrackedMemory tracked;
};

}  // namespace

Arena& DeviceAllocator::open_pool(PoolId id) {
  if (Arena* arena = heap_.find_arena(id)) return *arena;
  Pool pool = services_.pools.find(id);
  ArenaPlan plan{id, std::move(pool.tag), strategy_.name, pool.keeps_pages, nullptr};
  if (pool.source.allocate) {
    const auto source = std::make_shared<TrackedSource>(
        SourceMemory(std::move(pool.source), memory(), index_), services_.book, *this);
    plan.own_memory = {source, &source->tracked};
  }
  if (plan.own_memory || pool.strategy != StrategyName::automatic) {
    const MemoryTraits traits = plan.own_memory ? plan.own_memory->traits() : memory_.traits();
    plan.strategy = choose_strategy(pool.strategy, kind_, traits).name;
  }
  return heap_.add_arena(plan);
}

PoolId DeviceAllocator::pool_of_capture(PoolId named) {
  PoolId found = no_pool;
  for (const Capture& capture : heap_.captures()) {
    if (capture.device != &streams_) continue;
    if (named != no_pool) return named;
    if (found != no_pool && found != capture.pool) {
      fail(Cause::invalid_argument,
           "cannot tell which pool to allocate from: several graphs are being captured on {}; "
           "name the pool in snug_malloc_with",
           label_);
    }
    found = capture.pool;
  }
  if (found == no_pool) refuse_capturing("allocate");
  return found;
}

void* DeviceAllocator::allocate_apart(Lock& lock, Request request, Address address) {
  const bool capturing = request.stream.capturing;
  if (capturing) heap_.admit(request.stream, "allocate");
  if (kind_ != Kind::device) {
    if (request.pool != no_pool || address != 0) {
      fail(Cause::invalid_argument, "pools have device memory only, not {}", name_of(kind_));
    }
    // A launch is in no order with the memory's earlier users, nor with its later ones.
    request.for_host = true;
    const Address found = allocate_somehow(lock, request);
    if (!lock) lock.lock();
    Block* block = heap_.find_live(found);
    undo_on_failure([&] { heap_.hold_for_graphs(block); },
                    [&] { heap_.free(block, request.stream); });
    return to_pointer(found);
  }
  if (capturing) request.pool = pool_of_capture(request.pool);
  if (request.pool == no_pool) request.pool = services_.pools.current();
  if (request.pool == no_pool) fail(Cause::invalid_argument, "an address needs a pool");
  open_pool(request.pool);
  if (address == 0) return to_pointer(allocate_somehow(lock, request));

  if (address % request.alignment != 0 || address + request.size < address) {
    fail(Cause::invalid_argument, "no buffer of {} bytes can start at {}", request.size,
         to_pointer(address));
  }
  bool may_be_pending = true;
  for (const Tick now = heap_.now(); heap_.allocate_at(request, address) == 0;) {
    if (!may_be_pending) {
      fail(Cause::invalid_argument,
           "cannot allocate {} bytes at {}: pool {} does not have them free for this stream",
           request.size, to_pointer(address), request.pool);
    }
    may_be_pending = wait_for_a_free(lock, now);
  }
  return to_pointer(address);
}

void DeviceAllocator::begin_capture(const Capture& capture) {
  const Lock lock(mutex_);
  if (kind_ == Kind::device && capture.device == &streams_) {
    heap_.keep_pages(open_pool(capture.pool));
  }
  heap_.begin_capture(capture);
}

void DeviceAllocator::end_capture(const Capture& capture) {
  const Lock lock(mutex_);
  heap_.end_capture(capture);
}

void DeviceAllocator::release_pool(PoolId pool) {
  const Lock lock(mutex_);
  heap_.release_pool(pool);
}

Secret DeviceAllocator::export_buffer(void* pointer, const Secret& fresh) {
  const Lock lock(mutex_);
  Block* block = live_block(pointer, "export");
  if (kind_ != Kind::device || !memory_.traits().can_share) {
    fail(Cause::unsupported, "cannot export {}: {} cannot share memory between processes", pointer,
         label_);
  }
  return heap_.export_block(block, fresh);
}

Backing DeviceAllocator::hold_for_import(Address address, const Secret& secret, HoldId id) {
  const Lock lock(mutex_);
  return heap_.hold_for_import(address, secret, id);
}

void DeviceAllocator::drop_hold(HoldId id) {
  const Lock lock(mutex_);
  heap_.drop_hold(id);
}

}  // namespace snug
