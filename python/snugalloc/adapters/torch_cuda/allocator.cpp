#include "allocator.hpp"

#include "callers.hpp"
#include "processes.hpp"
#include "sanitizer.hpp"
#include "streams.hpp"

namespace snug::torch_cuda {
namespace {

// Such as collecting the tensors that other processes have finished with.
void run_free_callbacks() {
  for (const std::string& name : c10::FreeCudaMemoryCallbacksRegistry()->Keys()) {
    c10::FreeCudaMemoryCallbacksRegistry()->Create(name)->Execute();
  }
}

void tell_profiler(const snug_pointer_info& buffer, int64_t sign) {
  const auto device = static_cast<c10::DeviceIndex>(buffer.device);
  const snug_stats stats = stats_of(device_heap(), device);
  c10::reportMemoryUsageToProfiler(buffer.base, sign * static_cast<int64_t>(buffer.capacity),
                                   stats.all.allocated.current, reserved_now(stats),
                                   {gpu_type, device});
}

}  // namespace

Allocator& Allocator::get() {
  static auto* const allocator = new Allocator();
  return *allocator;
}

void Allocator::init(int /*device_count*/) {
  snug_allocator* heap = device_heap();
  if (initialized_.exchange(true)) return;
  const auto on_pressure = [](void* /*context*/, int /*device*/, size_t /*size*/) {
    warn_on_failure([] {
      get().pools_.end_failed_captures();
      run_free_callbacks();
    });
  };
  check(snug_add_pressure_hook(heap, on_pressure, nullptr, nullptr));
}

// The parser asserts that `backend:` names the allocator in use, whenever the settings are read.
[[gnu::noinline]] std::string Allocator::name() {
  return is_settings_parser(__builtin_return_address(0)) ? replaced_name_ : "snugalloc";
}

[[gnu::noinline]] c10::DataPtr Allocator::allocate(size_t size) {
  const c10::DeviceIndex device = c10::cuda::current_device();
  const bool uncached = uncached_.applies();
  void* pointer = nullptr;
  if (uncached) {
    pointer = Uncached::allocate(size);
  } else if (size > 0) {
    cudaStream_t stream = handle_of(c10::cuda::getCurrentCUDAStream(device));
    const void* caller = __builtin_return_address(0);
    // Looking past a wrapper is slow, and matters only in a pool.
    const bool for_workspace = is_wrapped ? (pools_.any_route() || thread_is_in_a_pool()) &&
                                                is_for_workspace(caller_of(caller))
                                          : is_for_workspace(caller);
    pointer = for_workspace ? allocate_workspace(device, stream, size)
                            : allocate_on(device, stream, size);
  }
  return {pointer, pointer, uncached ? &Uncached::free : &free, {gpu_type, device}};
}

void* Allocator::raw_alloc(size_t size) {
  if (size == 0) return nullptr;
  return raw_alloc_with_stream(size, handle_of(c10::cuda::getCurrentCUDAStream()));
}

void* Allocator::raw_alloc_with_stream(size_t size, cudaStream_t stream) {
  if (size == 0) return nullptr;
  return uncached_.applies() ? Uncached::allocate(size)
                             : allocate_on(c10::cuda::current_device(), stream, size);
}

// It serves every later product on its stream, so it must not sleep with the pool of the first.
void* Allocator::allocate_workspace(c10::DeviceIndex device, cudaStream_t stream, size_t size) {
  const Untagged outside;
  limits_.start(device);
  return allocate_with(size, {.struct_size = sizeof(snug_malloc_options),
                              .stream = stream,
                              .device = device,
                              .pool = pools_.route_workspace(device, stream)});
}

void* Allocator::allocate_on(c10::DeviceIndex device, cudaStream_t stream, size_t size) {
  limits_.start(device);
  return allocate_with(size, {.struct_size = sizeof(snug_malloc_options),
                              .stream = stream,
                              .device = device,
                              .pool = pools_.any_route() ? pools_.route(device, stream) : 0});
}

void* Allocator::allocate_with(size_t size, const snug_malloc_options& options) {
  std::optional<History::Scope> scope;
  if (history_.wanted()) {
    history_.watch(static_cast<c10::DeviceIndex>(options.device));
    scope.emplace(history_, caching::RecordContext::STATE,
                  static_cast<cudaStream_t>(options.stream));
  }
  void* pointer = nullptr;
  if (const snug_status status = snug_malloc_with(device_heap(), size, &options, &pointer)) {
    if (status != SNUG_ERROR_OUT_OF_MEMORY) check(status);
    pointer = borrow_or_fail(size, options);
  }
  if (c10::memoryProfilingEnabled())
    warn_on_failure([&] { tell_profiler(buffer_around(pointer), 1); });
  trace_allocation(pointer);
  return pointer;
}

void Allocator::free(void* pointer) noexcept {
  if (pointer == nullptr) return;
  warn_on_failure([&] {
    get().history_.note_free(pointer);
    if (Pools::inside_source()) {
      check(snug_free_as_allocated(device_heap(), pointer));  // No other call may be made.
      return;
    }
    const History& history = get().history_;
    const bool profiling = c10::memoryProfilingEnabled();
    const snug_pointer_info buffer = profiling ? buffer_around(pointer) : snug_pointer_info{};
    trace_free(pointer);
    std::optional<History::Scope> scope;
    if (history.wanted()) scope.emplace(history, caching::RecordContext::ALL);
    // PyTorch's allocator never gives a stream's memory to another, and waits for the device before
    // it unmaps. So correct programs use tensors on other streams without recording them.
    check(snug_free_as_allocated(device_heap(), pointer));
    if (buffer.owned != 0) tell_profiler(buffer, -1);
  });
}

// For MemPool(use_on_oom=True), and for a pool that was registered late.
void* Allocator::borrow_or_fail(size_t size, snug_malloc_options options) {
  const std::string reason = snug_last_error();
  // What a capture takes is its graph's for good.
  if (options.pool == 0 && is_capturing(static_cast<cudaStream_t>(options.stream)))
    out_of_memory(size, options, reason);
  for (const snug_pool pool :
       pools_.lenders(static_cast<c10::DeviceIndex>(options.device), options.pool)) {
    options.pool = pool;
    void* pointer = nullptr;
    const snug_status status = snug_malloc_with(device_heap(), size, &options, &pointer);
    // Another thread may have released the pool.
    if (status == SNUG_ERROR_OUT_OF_MEMORY || status == SNUG_ERROR_INVALID_ARGUMENT) continue;
    check(status);
    return pointer;
  }
  out_of_memory(size, options, reason);
}

void Allocator::out_of_memory(size_t size, const snug_malloc_options& options,
                              const std::string& reason) {
  const auto device = static_cast<c10::DeviceIndex>(options.device);
  size_t free_bytes = 0;
  size_t total = 0;
  check(snug_device_memory(device_heap(), device, &free_bytes, &total));
  const snug_stats stats = stats_of(device_heap(), device);
  const size_t allocated = stats.all.allocated.current;
  history_.add(caching::TraceEntry::OOM, device, free_bytes, size,
               static_cast<cudaStream_t>(options.stream));
  c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(size), allocated, reserved_now(stats),
                                   {gpu_type, device});
  std::unique_lock lock(observers_mutex_);
  const auto observers = out_of_memory_observers_;
  lock.unlock();
  const auto allowed = static_cast<size_t>(limits_.fraction(device) * static_cast<double>(total));
  for (const auto& observer : observers) observer(device, size, allowed, free_bytes);
  // Libraries that retry with a smaller batch, and those that parse the figures, look for PyTorch's
  // own words.
  const auto text = c10::CachingAllocator::format_size;
  constexpr size_t exbibyte = size_t{1} << 60;
  C10_THROW_ERROR(OutOfMemoryError,
                  c10::str(platform, " out of memory. Tried to allocate ",
                           size < exbibyte ? text(size) : "more than 1EB memory", ". GPU ",
                           int{device}, " has a total capacity of ", text(total), " of which ",
                           text(free_bytes), " is free. ", processes_on(device),
                           allowed < total ? text(allowed) + " allowed; " : "",
                           "Of the allocated memory ", text(allocated),
                           " is allocated by PyTorch, and ", text(reserved_now(stats) - allocated),
                           " is reserved by PyTorch but unallocated. snugalloc: ", reason));
}

void Allocator::attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) {
  const std::scoped_lock lock(observers_mutex_);
  out_of_memory_observers_.push_back(std::move(observer));
}

void Allocator::recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) {
  if (data.get() == nullptr) return;
  void* buffer = data.get_context();
  if (data.get_deleter() != &free) {
    // It may still be ours: CuPy's array, or a tensor that was sent to another process.
    const snug_pointer_info info = buffer_around(data.get());
    if (info.owned == 0) return;
    buffer = info.base;
  }
  record_stream(buffer, stream);
}

void* Allocator::getBaseAllocation(void* pointer, size_t* size) {
  const snug_pointer_info info = buffer_around(pointer);
  TORCH_CHECK(info.owned != 0, "snugalloc: ", pointer, " is in no live buffer");
  if (size != nullptr) *size = info.capacity;
  return info.base;
}

void Allocator::emptyCache(PoolId pool) {
  if (!initialized_) return;
  pools_.end_failed_captures();
  std::optional<History::Scope> scope;
  if (history_.wanted()) scope.emplace(history_, caching::RecordContext::ALL);
  if (pool != PoolId{0, 0}) {
    // A MemPool's destructor makes this call.
    warn_on_failure([&] { pools_.trim(pool); });
    return;
  }
  if (Pools::inside_source()) return;
  for (const c10::DeviceIndex device : started_devices())
    check(snug_trim(device_heap(), device, 0));
}

void Allocator::copy_data(void* to, const void* from, size_t size) const {
  C10_CUDA_CHECK(cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice));
}

// Between devices without peer access, a plain copy cannot reach mapped pages.
cudaError_t Allocator::memcpyAsync(void* to, int to_device, const void* from, int from_device,
                                   size_t size, cudaStream_t stream, bool peers) {
  return peers || to_device == from_device
             ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream)
             : cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
}

void Allocator::enablePeerAccess(c10::DeviceIndex device, c10::DeviceIndex peer) {
  check(snug_enable_peer_access(device_heap(), device, peer));
}

}  // namespace snug::torch_cuda
