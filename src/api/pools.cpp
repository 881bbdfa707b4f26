// The C API: pools, graph capture, and sleep.

#include "api/arguments.hpp"

using namespace snug;

namespace {

Source source_of(const snug_pool_options& options) {
  if ((options.allocate == nullptr) != (options.release == nullptr)) {
    fail(Cause::invalid_argument,
         "a pool needs both an allocate and a release function, or neither");
  }
  if (options.allocate == nullptr) return {};
  return {std::bind_front(options.allocate, options.context),
          std::bind_front(options.release, options.context)};
}

Spill spill_of(std::uint64_t flags) {
  if ((flags & SNUG_SPILL_FIRST) == 0) {
    return (flags & SNUG_STAY_ON_DEVICE) != 0 ? Spill::never : Spill::as_needed;
  }
  if (flags == SNUG_SPILL_FIRST) return Spill::first;
  fail(Cause::invalid_argument, "a pool cannot both spill first and stay on the device");
}

}  // namespace

snug_status snug_create_pool(snug_allocator* allocator, const snug_pool_options* options,
                             snug_pool* pool) {
  return status_of([&] {
    snug_pool& created = required(pool, "pool") = no_pool;
    Pools& pools = runtime_of(allocator).pools();
    const snug_pool_options chosen =
        options != nullptr ? sized_pool_options.read(*options) : snug_pool_options{};
    check_flags(chosen.flags, SNUG_KEEP_PAGES | SNUG_STAY_ON_DEVICE | SNUG_SPILL_FIRST, "a pool");
    const bool inherits_spill = chosen.tag == nullptr && chosen.flags == 0;
    created = pools.add(
        {.tag = chosen.tag != nullptr ? chosen.tag : pools.current_tag(),
         .strategy = parse_strategy(chosen.strategy != nullptr ? chosen.strategy : "auto"),
         .pin = (chosen.flags & SNUG_KEEP_PAGES) != 0 ? Pin::pages : Pin::none,
         .source = source_of(chosen),
         .spill = inherits_spill ? pools.current_spill() : spill_of(chosen.flags)});
  });
}

snug_status snug_release_pool(snug_allocator* allocator, snug_pool pool) {
  return status_of([&] {
    Instance& runtime = runtime_of(allocator);
    runtime.catch_up();
    runtime.now_or_later([&runtime, pool] { runtime.graphs.release_pool(pool); });
  });
}

snug_status snug_trim_pool(snug_allocator* allocator, snug_pool pool) {
  return status_of([&] {
    Instance& runtime = runtime_of(allocator);
    // Not put off: on the background thread, the pool's release function could need a lock of the
    // program's, such as Python's, whose holder waits for the heap. The next miss or trim does it.
    if (!runtime.lifecycle.may_call_driver() || runtime.is_reentered()) return;
    runtime.catch_up();
    for (LockedHeap* heap : runtime.heaps.started()) trim_pool(*heap, pool);
  });
}

snug_status snug_use_pool(snug_allocator* allocator, snug_pool pool, snug_pool* previous) {
  return status_of([&] { give_if_wanted(previous, runtime_of(allocator).pools().use(pool)); });
}

snug_status snug_get_thread_pool(snug_allocator* allocator, snug_pool* pool) {
  static_assert(SNUG_NO_POOL == Pools::declined);
  return status_of([&] { required(pool, "pool") = runtime_of(allocator).pools().current(); });
}

snug_status snug_set_default_pool(snug_allocator* allocator, snug_pool pool) {
  return status_of([&] { runtime_of(allocator).pools().set_default(pool); });
}

snug_status snug_begin_capture(snug_allocator* allocator, snug_pool pool, int device) {
  return status_of([&] {
    runtime_of(allocator).catch_up();
    runtime_of(allocator).graphs.begin_capture(pool, device);
  });
}

snug_status snug_end_capture(snug_allocator* allocator, snug_pool pool, int device) {
  return status_of([&] {
    Instance& runtime = runtime_of(allocator);
    runtime.now_or_later([=, &runtime] { runtime.graphs.end_capture(pool, device); });
  });
}

snug_status snug_sleep(snug_allocator* allocator, const char* tag, unsigned flags) {
  return status_of([&] {
    check_flags(flags, SNUG_DROP_CONTENTS | SNUG_KEEP_FREED | SNUG_KEEP_CACHE, "sleep");
    runtime_of(allocator).catch_up();
    runtime_of(allocator).sleeping.sleep(
        &required(tag, "tag"), (flags & SNUG_DROP_CONTENTS) == 0,
        {.freed = (flags & SNUG_KEEP_FREED) != 0, .cache = (flags & SNUG_KEEP_CACHE) != 0});
    runtime_of(allocator).exporter.recall();
  });
}

snug_status snug_wake(snug_allocator* allocator, const char* tag) {
  return status_of([&] { runtime_of(allocator).sleeping.wake(&required(tag, "tag")); });
}

snug_status snug_get_tag_info(snug_allocator* allocator, const char* tag, snug_tag_info* info) {
  return status_of([&] {
    const TagInfo found = runtime_of(allocator).sleeping.info(&required(tag, "tag"));
    sized_tag_info.write(required(info, "info"), {.live_bytes = found.live,
                                                  .held_bytes = found.held,
                                                  .saved_bytes = found.saved,
                                                  .asleep = found.asleep ? 1U : 0U});
  });
}
