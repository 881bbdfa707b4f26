#include "pools.hpp"

#include <algorithm>

#include "layout.hpp"
#include "streams.hpp"

namespace snug::torch_cuda {
namespace {

// Releases that say when a capture has begun may allocate before that. The others do not.
constexpr bool marks_captures = SNUG_TORCH_SINCE(13);

thread_local bool source_is_running = false;

template <typename Call>
void call_source(int device, const Call& call) {
  source_is_running = true;
  warn_on_failure([&] {
    const c10::cuda::CUDAGuard on_device(static_cast<c10::DeviceIndex>(device));
    const c10::cuda::CUDAStreamCaptureModeGuard relaxed(cudaStreamCaptureModeRelaxed);
    call();
  });
  source_is_running = false;
}

void* allocate_from_source(void* source, size_t size, int device) {
  void* pointer = nullptr;
  call_source(device, [&] {
    pointer = static_cast<caching::CUDAAllocator*>(source)->raw_alloc(size);
    // A refused cudaMalloc would otherwise be blamed on the next kernel.
    if (pointer == nullptr) static_cast<void>(cudaGetLastError());
  });
  return pointer;
}

void release_to_source(void* source, void* pointer, size_t /*size*/, int device) {
  call_source(device, [&] { static_cast<caching::CUDAAllocator*>(source)->raw_delete(pointer); });
}

bool has_pages(c10::DeviceIndex device) {
  snug_heap_info info{.struct_size = sizeof(info)};
  check(snug_get_heap_info(device_heap(), device, &info));
  return std::string_view(info.strategy) == "paged";
}

// A pool keeps its addresses from its first capture on, even one that takes nothing.
void keep_addresses(snug_pool pool, c10::DeviceIndex device) {
  check(snug_begin_capture(device_heap(), pool, device));
  check(snug_end_capture(device_heap(), pool, device));
}

}  // namespace

bool Pools::inside_source() {
  return source_is_running;
}

Pools::Entry& Pools::entry_of(const Key& key) {
  const auto found = entries_.find(key);
  TORCH_CHECK(found != entries_.end(), "snugalloc: there is no pool (", key.second.first, ", ",
              key.second.second, ") on device ", int{key.first});
  return found->second;
}

snug_pool Pools::pool_of(const Key& key) {
  Entry& entry = entry_of(key);
  if (entry.pool != 0) return entry.pool;
  snug_pool_options options{.struct_size = sizeof(snug_pool_options)};
  if (entry.registered) options.strategy = "segments";
  if (!entry.splits) options.strategy = "buffers";
  // Its owner may register them with a network card, or count on the same layout on every rank.
  if (entry.keeps()) options.flags = SNUG_KEEP_PAGES;
  if (entry.source != nullptr) {
    options.allocate = allocate_from_source;
    options.release = release_to_source;
    options.context = entry.source.get();
  }
  // A pool that cannot sleep would keep the whole tag awake.
  if (entry.keeps()) {
    options.tag = "";
  } else {
    entry.tagged = thread_is_in_a_pool();
  }
  check(snug_create_pool(device_heap(), &options, &entry.pool));
  names_.add(entry.pool, key.second, entry.source);
  return entry.pool;
}

snug_pool Pools::pool_of(c10::DeviceIndex device, PoolId id) {
  const std::scoped_lock lock(mutex_);
  return pool_of({device, id});
}

void Pools::set_lending(c10::DeviceIndex device, PoolId id, bool lends) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find({device, id}); found != entries_.end())
    found->second.lends = lends;
}

std::vector<snug_pool> Pools::lenders(c10::DeviceIndex device, snug_pool borrower) {
  const std::scoped_lock lock(mutex_);
  std::vector<snug_pool> found;
  for (const auto& [key, entry] : entries_) {
    if (key.first != device || entry.pool == 0) continue;
    // The others give their cache up by themselves.
    if (borrower == 0 && entry.lends && entry.keeps()) found.push_back(entry.pool);
    // For nobody else: it may sleep, and graphs may use what is free in it.
    if (borrower == entry.pool && entry.unregistered != 0) found.push_back(entry.unregistered);
  }
  return found;
}

// A graph may use any tensor of its pool, also after that is freed.
void Pools::keep_unregistered(const Key& key) {
  Entry& entry = entry_of(key);
  if (entry.unregistered == 0 || entry.unregistered_is_kept) return;
  keep_addresses(entry.unregistered, key.first);
  entry.unregistered_is_kept = true;
}

void Pools::trim(PoolId id) {
  for (const snug_pool pool : names_.pools_of(id)) check(snug_trim_pool(device_heap(), pool));
}

bool Pools::prepare_to_register(PoolId id, bool symmetric) {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, entry] : entries_) {
    if (key.second != id) continue;
    const bool late = entry.pool != 0 && !entry.keeps();
    if (symmetric && (late || entry.registered_late)) return false;
    if (entry.keeps()) continue;
    if (late && has_pages(key.first)) {
      entry.unregistered = std::exchange(entry.pool, 0);
    } else if (late) {
      keep_addresses(entry.pool, key.first);
    }
    entry.registered = true;
    entry.registered_late = late;
  }
  return true;
}

void Pools::retain(c10::DeviceIndex device, PoolId id,
                   std::shared_ptr<caching::CUDAAllocator> source) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[{device, id}];
  ++entry.uses;
  if (source) entry.source = std::move(source);
}

void Pools::release(c10::DeviceIndex device, PoolId id) {
  std::unique_lock lock(mutex_);
  const Key key{device, id};
  if (--entry_of(key).uses > 0) return;
  const auto entry = entries_.extract(key);
  end_if([&](const Route& route) { return route.key == key; });
  lock.unlock();
  release(entry.mapped().pool);
  release(entry.mapped().twin);
  release(entry.mapped().unregistered);
}

void Pools::release(snug_pool pool) {
  if (pool == 0) return;
  warn_on_failure([&] {
    check(snug_release_pool(device_heap(), pool));
    if (names_.note_release(pool) && !inside_source()) {
      names_.forget_empty([] {
        std::set<snug_pool> holding;
        for (const c10::DeviceIndex each : started_devices()) holding.merge(Layout(each).pools());
        return holding;
      });
    }
  });
}

int Pools::use_count(c10::DeviceIndex device, PoolId id) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find({device, id});
  return found != entries_.end() ? found->second.uses : 0;
}

void Pools::forbid_splitting(c10::DeviceIndex device, PoolId id) {
  const std::scoped_lock lock(mutex_);
  entry_of({device, id}).splits = false;
}

// PyTorch does not say whether a capture follows. But a graph's filter takes only the streams of
// its capture, and so not yet the current one; any other filter is there to take it.
void Pools::begin(c10::DeviceIndex device, PoolId id, Filter filter) {
  cudaStream_t origin = handle_of(c10::cuda::getCurrentCUDAStream(device));
  const bool of_graph = !filter(origin);
  const bool captures = of_graph || is_capturing(origin);
  const std::scoped_lock lock(mutex_);
  end_failed_captures(/*own_have_begun=*/true);
  const Key key{device, id};
  Entry& entry = entries_[key];
  const snug_pool pool = pool_of(key);
  if (captures) {
    keep_unregistered(key);
    check(snug_begin_capture(device_heap(), pool, device));
  }
  ++entry.uses;
  routes_.push_front(
      {key, pool, std::move(filter), origin, std::this_thread::get_id(), of_graph, captures});
  any_route_ = true;
}

void Pools::withdraw(Route& route) {
  if (!std::exchange(route.announced, false)) return;
  warn_on_failure([&] { check(snug_end_capture(device_heap(), route.pool, route.key.first)); });
}

template <typename Predicate>
void Pools::end_if(const Predicate& ends) {
  routes_.remove_if([&](Route& route) {
    if (!ends(route)) return false;
    withdraw(route);
    return true;
  });
  any_route_ = !routes_.empty();
}

// There may be none: another thread can find a capture over before its own thread says so.
void Pools::end(c10::DeviceIndex device, PoolId id) {
  const std::scoped_lock lock(mutex_);
  const auto of_pool = [key = Key{device, id}](const Route& route) { return route.key == key; };
  auto found = std::ranges::find_if(routes_, [&](const Route& route) {
    return of_pool(route) && route.thread == std::this_thread::get_id();
  });
  if (found == routes_.end()) found = std::ranges::find_if(routes_, of_pool);
  if (found == routes_.end()) return;
  end_if([ended = &*found](const Route& route) { return &route == ended; });
}

void Pools::note_capture_has_begun() {
  const std::scoped_lock lock(mutex_);
  for (Route& route : routes_)
    route.seen = route.seen || (route.announced && is_capturing(route.origin));
}

void Pools::end_failed_captures() {
  if (!any_route()) return;
  const std::scoped_lock lock(mutex_);
  end_failed_captures(/*own_have_begun=*/true);
}

void Pools::end_failed_captures(bool own_have_begun) {
  end_if([&](Route& route) {
    if (!route.announced) return false;
    if (is_capturing(route.origin)) {
      route.seen = true;
      return false;
    }
    if (!route.seen && !(own_have_begun && route.thread == std::this_thread::get_id()))
      return false;
    withdraw(route);
    return route.of_graph;
  });
}

const Pools::Route* Pools::find_route(c10::DeviceIndex device, cudaStream_t stream) {
  end_failed_captures(/*own_have_begun=*/!marks_captures);
  for (Route& each : routes_) {
    if (each.key.first != device || !each.filter(stream)) continue;
    // It may have been registered since the route began. A capture stays where it was announced.
    if (!each.announced && entry_of(each.key).unregistered != 0) {
      each.pool = pool_of(each.key);
      if (is_capturing(stream)) keep_unregistered(each.key);
    }
    return &each;
  }
  return nullptr;
}

snug_pool Pools::route(c10::DeviceIndex device, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const Route* found = find_route(device, stream);
  return found != nullptr ? found->pool : 0;
}

snug_pool Pools::route_workspace(c10::DeviceIndex device, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const Route* found = find_route(device, stream);
  if (found == nullptr) return 0;
  Entry& entry = entry_of(found->key);
  if (!entry.tagged) return found->pool;
  if (entry.twin == 0) {
    // The pool's graphs may use a workspace after PyTorch has freed it.
    const snug_pool_options options{.struct_size = sizeof(options), .flags = SNUG_KEEP_PAGES};
    check(snug_create_pool(device_heap(), &options, &entry.twin));
    names_.add(entry.twin, found->key.second, nullptr);
  }
  return entry.twin;
}

}  // namespace snug::torch_cuda
