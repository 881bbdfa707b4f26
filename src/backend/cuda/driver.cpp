#include "backend/cuda/driver.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace snug::cuda {
namespace {

Driver load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(Cause::unavailable, "no NVIDIA driver: {}", dlerror());

  const auto find = [library](auto& function, const char* symbol) {
    function.symbol = symbol;
    function.unchecked = reinterpret_cast<decltype(function.unchecked)>(dlsym(library, symbol));
    return function.unchecked != nullptr;
  };
  const auto need = [&find](auto& function, const char* symbol) {
    if (find(function, symbol)) return;
    fail(Cause::unsupported, "the NVIDIA driver lacks {}; it must support CUDA 12.0 or later",
         symbol);
  };

  Driver d;
  need(d.error_name, "cuGetErrorName");
  need(d.error_string, "cuGetErrorString");
  need(d.init, "cuInit");
  need(d.device_count, "cuDeviceGetCount");
  need(d.device_get, "cuDeviceGet");
  need(d.device_name, "cuDeviceGetName");
  need(d.device_attribute, "cuDeviceGetAttribute");
  need(d.device_total, "cuDeviceTotalMem_v2");
  need(d.primary_retain, "cuDevicePrimaryCtxRetain");
  need(d.primary_release, "cuDevicePrimaryCtxRelease_v2");
  need(d.primary_state, "cuDevicePrimaryCtxGetState");
  need(d.context_current, "cuCtxGetCurrent");
  need(d.context_push, "cuCtxPushCurrent_v2");
  need(d.context_pop, "cuCtxPopCurrent_v2");
  need(d.context_device, "cuCtxGetDevice");
  need(d.context_synchronize, "cuCtxSynchronize");
  find(d.context_record, "cuCtxRecordEvent");
  need(d.memory_info, "cuMemGetInfo_v2");
  need(d.granularity, "cuMemGetAllocationGranularity");
  need(d.reserve, "cuMemAddressReserve");
  need(d.unreserve, "cuMemAddressFree");
  need(d.create, "cuMemCreate");
  need(d.release, "cuMemRelease");
  need(d.export_handle, "cuMemExportToShareableHandle");
  need(d.import_handle, "cuMemImportFromShareableHandle");
  need(d.map, "cuMemMap");
  need(d.set_access, "cuMemSetAccess");
  need(d.unmap, "cuMemUnmap");
  need(d.allocate, "cuMemAlloc_v2");
  need(d.allocate_managed, "cuMemAllocManaged");
  need(d.free, "cuMemFree_v2");
  need(d.host_allocate, "cuMemHostAlloc");
  need(d.host_free, "cuMemFreeHost");
  need(d.host_register, "cuMemHostRegister_v2");
  need(d.host_unregister, "cuMemHostUnregister");
  need(d.host_device_pointer, "cuMemHostGetDevicePointer_v2");
  need(d.pointer_attributes, "cuPointerGetAttributes");
  need(d.can_access_peer, "cuDeviceCanAccessPeer");
  need(d.enable_peer, "cuCtxEnablePeerAccess");
  need(d.copy, "cuMemcpyAsync");
  need(d.copy_3d, "cuMemcpy3DAsync_v2");
  need(d.set_8, "cuMemsetD8Async");
  need(d.set_16, "cuMemsetD16Async");
  need(d.set_32, "cuMemsetD32Async");
  need(d.prefetch, "cuMemPrefetchAsync");
  need(d.advise, "cuMemAdvise");
  need(d.stream_synchronize, "cuStreamSynchronize");
  need(d.stream_wait, "cuStreamWaitEvent");
  need(d.stream_create, "cuStreamCreate");
  need(d.stream_destroy, "cuStreamDestroy_v2");
  need(d.stream_is_capturing, "cuStreamIsCapturing");
  need(d.stream_id, "cuStreamGetId");
  need(d.stream_context, "cuStreamGetCtx");
  need(d.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  need(d.event_create, "cuEventCreate");
  need(d.event_destroy, "cuEventDestroy_v2");
  need(d.event_record, "cuEventRecord");
  need(d.event_query, "cuEventQuery");
  need(d.event_synchronize, "cuEventSynchronize");
  return d;
}

Cause cause_of(Result result) {
  if (result == error_out_of_memory) return Cause::out_of_memory;
  if (result == error_no_device || result == error_stub_library) return Cause::unavailable;
  if (result == error_already_registered) return Cause::invalid_argument;
  if (result == error_not_supported || result == error_too_many_peers) return Cause::unsupported;
  return Cause::driver;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

bool device_has(int device, int attribute) {
  int value = 0;
  driver().device_attribute(&value, attribute, device);
  return value != 0;
}

void throw_failure(Result result, const char* call) {
  const auto text = [result](const Function<Result, const char**>& lookup) {
    const char* found = nullptr;
    return lookup.unchecked(result, &found) == success && found != nullptr ? found : "unknown";
  };
  fail(cause_of(result), "{} failed: {} ({}, {})", call, text(driver().error_string),
       text(driver().error_name), result);
}

ContextScope::ContextScope(Context context) {
  Context current = nullptr;
  driver().context_current(&current);
  if (current == context) return;
  driver().context_push(context);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) report_on_failure([&] { driver().context_pop(&popped); });
}

RelaxedCaptureScope::RelaxedCaptureScope() {
  driver().exchange_capture_mode(&mode_);
}

RelaxedCaptureScope::~RelaxedCaptureScope() {
  report_on_failure([&] { driver().exchange_capture_mode(&mode_); });
}

}  // namespace snug::cuda
