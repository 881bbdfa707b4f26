#pragma once

#include "backend/cuda/abi.hpp"

namespace snug::cuda {

[[noreturn]] void throw_failure(Result result, const char* call);

inline void check(Result result, const char* call) {
  if (result != success) throw_failure(result, call);
}

enum class Entry : bool { required, optional };

// Opens libcuda on first use, and never closes it. Null if an optional entry point is missing.
void* look_up(const char* symbol, Entry entry);

// One entry point of libcuda. Calling it checks the result.
template <typename... Args>
struct Function {
  explicit Function(const char* name, Entry entry = Entry::required)
      : symbol(name), unchecked(reinterpret_cast<Result (*)(Args...)>(look_up(name, entry))) {}

  void operator()(Args... args) const { check(unchecked(args...), symbol); }

  const char* symbol;
  Result (*unchecked)(Args...);
};

struct Driver {
  using Long = unsigned long long;

  Function<Result, const char**> error_name{"cuGetErrorName"};
  Function<Result, const char**> error_string{"cuGetErrorString"};
  Function<unsigned> init{"cuInit"};
  Function<int*> device_count{"cuDeviceGetCount"};
  Function<int*, int> device_get{"cuDeviceGet"};
  Function<char*, int, int> device_name{"cuDeviceGetName"};
  // Of the instance, on a card that is partitioned.
  Function<void*, int> device_uuid{"cuDeviceGetUuid_v2"};
  Function<int*, int, int> device_attribute{"cuDeviceGetAttribute"};
  Function<std::size_t*, int> device_total{"cuDeviceTotalMem_v2"};
  Function<Context*, int> primary_retain{"cuDevicePrimaryCtxRetain"};
  Function<int> primary_release{"cuDevicePrimaryCtxRelease_v2"};
  Function<int, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
  Function<Context*> context_current{"cuCtxGetCurrent"};
  Function<Context> context_push{"cuCtxPushCurrent_v2"};
  Function<Context*> context_pop{"cuCtxPopCurrent_v2"};
  Function<int*> context_device{"cuCtxGetDevice"};
  Function<> context_synchronize{"cuCtxSynchronize"};
  Function<Context, Event> context_record{"cuCtxRecordEvent", Entry::optional};  // Since CUDA 12.5.
  Function<std::size_t*, std::size_t*> memory_info{"cuMemGetInfo_v2"};
  Function<std::size_t*, const AllocationProperties*, int> granularity{
      "cuMemGetAllocationGranularity"};
  Function<DevicePointer*, std::size_t, std::size_t, DevicePointer, Long> reserve{
      "cuMemAddressReserve"};
  Function<DevicePointer, std::size_t> unreserve{"cuMemAddressFree"};
  Function<Allocation*, std::size_t, const AllocationProperties*, Long> create{"cuMemCreate"};
  Function<Allocation> release{"cuMemRelease"};
  Function<void*, Allocation, int, Long> export_handle{"cuMemExportToShareableHandle"};
  Function<Allocation*, void*, int> import_handle{"cuMemImportFromShareableHandle"};
  Function<DevicePointer, std::size_t, std::size_t, Allocation, Long> map{"cuMemMap"};
  Function<DevicePointer, std::size_t, const AccessDescription*, std::size_t> set_access{
      "cuMemSetAccess"};
  Function<DevicePointer, std::size_t> unmap{"cuMemUnmap"};
  Function<DevicePointer*, std::size_t> allocate{"cuMemAlloc_v2"};
  Function<DevicePointer*, std::size_t, unsigned> allocate_managed{"cuMemAllocManaged"};
  Function<DevicePointer> free{"cuMemFree_v2"};
  Function<void**, std::size_t, unsigned> host_allocate{"cuMemHostAlloc"};
  Function<void*> host_free{"cuMemFreeHost"};
  Function<void*, std::size_t, unsigned> host_register{"cuMemHostRegister_v2"};
  Function<void*> host_unregister{"cuMemHostUnregister"};
  Function<DevicePointer*, void*, unsigned> host_device_pointer{"cuMemHostGetDevicePointer_v2"};
  Function<unsigned, int*, void**, DevicePointer> pointer_attributes{"cuPointerGetAttributes"};
  Function<int*, int, int> can_access_peer{"cuDeviceCanAccessPeer"};
  Function<Context, unsigned> enable_peer{"cuCtxEnablePeerAccess"};
  Function<DevicePointer, DevicePointer, std::size_t, Stream> copy{"cuMemcpyAsync"};
  Function<const Copy3d*, Stream> copy_3d{"cuMemcpy3DAsync_v2"};
  Function<DevicePointer, unsigned char, std::size_t, Stream> set_8{"cuMemsetD8Async"};
  Function<DevicePointer, unsigned short, std::size_t, Stream> set_16{"cuMemsetD16Async"};
  Function<DevicePointer, unsigned, std::size_t, Stream> set_32{"cuMemsetD32Async"};
  Function<DevicePointer, std::size_t, int, Stream> prefetch{"cuMemPrefetchAsync"};
  Function<DevicePointer, std::size_t, int, int> advise{"cuMemAdvise"};
  Function<Stream> stream_synchronize{"cuStreamSynchronize"};
  Function<Stream, Event, unsigned> stream_wait{"cuStreamWaitEvent"};
  Function<Stream*, unsigned> stream_create{"cuStreamCreate"};
  Function<Stream> stream_destroy{"cuStreamDestroy_v2"};
  Function<Stream, int*> stream_is_capturing{"cuStreamIsCapturing"};
  Function<Stream, Long*> stream_id{"cuStreamGetId"};
  Function<Stream, Context*> stream_context{"cuStreamGetCtx"};
  Function<Stream, Context*> stream_green_context{"cuStreamGetGreenCtx", Entry::optional};
  Function<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  Function<Event*, unsigned> event_create{"cuEventCreate"};
  Function<Event> event_destroy{"cuEventDestroy_v2"};
  Function<Event, Stream> event_record{"cuEventRecord"};
  Function<Event> event_query{"cuEventQuery"};
  Function<Event> event_synchronize{"cuEventSynchronize"};
};

const Driver& driver();

// Needs no context, and so starts no device.
bool device_has(int device, int attribute);

// Makes a context current on this thread for a while.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_ = false;
};

// Without this, asking about any event or allocating breaks another thread's global-mode capture.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope();
  ~RelaxedCaptureScope();
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;

 private:
  int mode_ = capture_mode_relaxed;
};

// Both of the above, for a call that the driver deems unsafe during a capture.
struct UnsafeCallScope {
  explicit UnsafeCallScope(Context context) : current(context) {}

  ContextScope current;
  RelaxedCaptureScope relaxed;
};

}  // namespace snug::cuda
