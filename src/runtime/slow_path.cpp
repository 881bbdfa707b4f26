#include "runtime/slow_path.hpp"

#include "base/program_clock.hpp"
#include "runtime/source_memory.hpp"

namespace snug {
namespace {

struct TrackedSource {
  TrackedSource(SourceMemory memory, LockedHeap& owner)
      : raw(std::move(memory)), tracked(raw, owner.services().book, owner) {}

  SourceMemory raw;
  TrackedMemory tracked;
};

// Zero if memory is short.
Address allocate_at_pace(HeapLock& heap, const Request& request, std::string& refusal) {
  std::optional<Deadline> deadline;
  for (;;) {
    std::shared_ptr<Event> event;
    const Address address = heap->allocate(request, refusal, &event);
    if (!event) return address;
    if (!deadline) deadline = Deadline::clock::now() + tuning::longest_wait;
    bool finished = false;
    const ProgramClock::Pause held_up;
    heap.without_lock([&] { finished = event->wait_until(*deadline); });
    heap->pacer.note_outcome(finished);
    if (!finished || Deadline::clock::now() >= *deadline) return heap->allocate(request, refusal);
  }
}

Address allocate_anywhere(HeapLock& heap, const Request& request) {
  std::string refusal;
  Address address = allocate_at_pace(heap, request, refusal);
  if (address != 0) return address;
  ++heap->stats.counts.shortages;
  const auto attempt = [&] {
    address = heap->allocate(request, refusal);
    return address != 0;
  };
  Demand demand{heap, request.size, std::cref(attempt), &refusal};
  if (zone_of(request.size) == Zone::large && request.order != Order::host)
    demand.lender = request.pool;
  if (heap.owner.services().reclaimer.meet(demand, Stage::claims)) return address;
  out_of_memory(heap, request, refusal);
}

Address allocate_at(HeapLock& heap, const Request& request, Address address) {
  if (address % request.alignment != 0 || address + request.size < address) {
    fail(Cause::invalid_argument, "no buffer of {} bytes can start at {}", request.size,
         to_pointer(address));
  }
  const auto attempt = [&] { return heap->allocate_at(request, address) != 0; };
  if (attempt() || reclaim(heap, Stage::own_frees, 0, attempt)) return address;
  fail(Cause::invalid_argument,
       "cannot allocate {} bytes at {}: pool {} does not have them free for this stream",
       request.size, to_pointer(address), request.pool);
}

// A launch is in no order with the memory's earlier users, nor with its later ones.
Address allocate_host_side_for_graph(HeapLock& heap, Request request) {
  request.order = Order::host;
  Block* block = heap->live.table.find(allocate_anywhere(heap, request));
  undo_on_failure([&] { heap->pending.hold_for_graphs(block, no_pool); },
                  [&] { heap->free(block, request.stream); });
  return block->address;
}

PoolId pool_of_capture(const HeapLock& heap, PoolId named) {
  PoolId found = no_pool;
  for (const Capture& capture : heap->order.captures.open()) {
    if (capture.device != &heap->order.streams.device()) continue;
    if (named != no_pool) return named;
    if (found != no_pool && found != capture.pool) {
      fail(Cause::invalid_argument,
           "cannot tell which pool to allocate from: several graphs are being captured on {}; "
           "name the pool in snug_malloc_with",
           heap.owner.label());
    }
    found = capture.pool;
  }
  if (found == no_pool) refuse_capturing("allocate");
  return found;
}

}  // namespace

Address serve(HeapLock& heap, Request request, Address address) {
  const bool capturing = request.stream.capturing;
  if (capturing) heap->order.admit(request.stream, "allocate");
  if (const Kind kind = heap.owner.kind(); kind != Kind::device) {
    if (request.pool != no_pool || address != 0) {
      fail(Cause::invalid_argument, "pools have device memory only, not {}", name_of(kind));
    }
    return capturing ? allocate_host_side_for_graph(heap, request)
                     : allocate_anywhere(heap, request);
  }
  if (capturing) request.pool = pool_of_capture(heap, request.pool);
  if (request.pool == no_pool) request.pool = heap.owner.services().pools.current();
  if (request.pool != no_pool) open_pool(heap, request.pool);
  if (address == 0) return allocate_anywhere(heap, request);
  if (request.pool == no_pool) fail(Cause::invalid_argument, "an address needs a pool");
  return allocate_at(heap, request, address);
}

Arena& open_pool(const HeapLock& heap, PoolId id) {
  if (Arena* arena = heap->arenas.find(id)) return *arena;
  LockedHeap& owner = heap.owner;
  Pool pool = owner.services().pools.find(id);
  ArenaPlan plan{id, std::move(pool.tag), owner.strategy().name, pool.pin, nullptr, pool.spill};
  if (pool.source.allocate) {
    const auto source =
        std::make_shared<TrackedSource>(SourceMemory(std::move(pool.source), owner), owner);
    plan.own_memory = {source, &source->tracked};
  }
  if (plan.own_memory || pool.strategy != StrategyName::automatic) {
    const MemoryTraits traits = (plan.own_memory ? *plan.own_memory : owner.memory()).traits();
    plan.strategy = choose_strategy(pool.strategy, owner.kind(), traits).name;
  }
  return heap->arenas.add(plan);
}

}  // namespace snug
