#pragma once

#include <cstddef>

#include "backend/cuda/abi.hpp"

namespace snug::cuda {

[[noreturn]] void throw_failure(Result result, const char* call);

inline void check(Result result, const char* call) {
  if (result != success) throw_failure(result, call);
}

// One entry point of libcuda. Calling it checks the result.
template <typename... Args>
struct Function {
  const char* symbol = nullptr;
  Result (*unchecked)(Args...) = nullptr;

  void operator()(Args... args) const { check(unchecked(args...), symbol); }
};

struct Driver {
  Function<Result, const char**> error_name;
  Function<Result, const char**> error_string;
  Function<unsigned> init;
  Function<int*> device_count;
  Function<int*, int> device_get;
  Function<char*, int, int> device_name;
  Function<int*, int, int> device_attribute;
  Function<std::size_t*, int> device_total;
  Function<Context*, int> primary_retain;
  Function<int> primary_release;
  Function<int, unsigned*, int*> primary_state;
  Function<Context*> context_current;
  Function<Context> context_push;
  Function<Context*> context_pop;
  Function<int*> context_device;
  Function<> context_synchronize;
  Function<Context, Event> context_record;  // Null before CUDA 12.5.
  Function<std::size_t*, std::size_t*> memory_info;
  Function<std::size_t*, const AllocationProperties*, int> granularity;
  Function<DevicePointer*, std::size_t, std::size_t, DevicePointer, unsigned long long> reserve;
  Function<DevicePointer, std::size_t> unreserve;
  Function<Allocation*, std::size_t, const AllocationProperties*, unsigned long long> create;
  Function<Allocation> release;
  Function<void*, Allocation, int, unsigned long long> export_handle;
  Function<Allocation*, void*, int> import_handle;
  Function<DevicePointer, std::size_t, std::size_t, Allocation, unsigned long long> map;
  Function<DevicePointer, std::size_t, const AccessDescription*, std::size_t> set_access;
  Function<DevicePointer, std::size_t> unmap;
  Function<DevicePointer*, std::size_t> allocate;
  Function<DevicePointer*, std::size_t, unsigned> allocate_managed;
  Function<DevicePointer> free;
  Function<void**, std::size_t, unsigned> host_allocate;
  Function<void*> host_free;
  Function<void*, std::size_t, unsigned> host_register;
  Function<void*> host_unregister;
  Function<DevicePointer*, void*, unsigned> host_device_pointer;
  Function<unsigned, int*, void**, DevicePointer> pointer_attributes;
  Function<int*, int, int> can_access_peer;
  Function<Context, unsigned> enable_peer;
  Function<DevicePointer, DevicePointer, std::size_t, Stream> copy;
  Function<const Copy3d*, Stream> copy_3d;
  Function<DevicePointer, unsigned char, std::size_t, Stream> set_8;
  Function<DevicePointer, unsigned short, std::size_t, Stream> set_16;
  Function<DevicePointer, unsigned, std::size_t, Stream> set_32;
  Function<DevicePointer, std::size_t, int, Stream> prefetch;
  Function<DevicePointer, std::size_t, int, int> advise;
  Function<Stream> stream_synchronize;
  Function<Stream, Event, unsigned> stream_wait;
  Function<Stream*, unsigned> stream_create;
  Function<Stream> stream_destroy;
  Function<Stream, int*> stream_is_capturing;
  Function<Stream, unsigned long long*> stream_id;
  Function<Stream, Context*> stream_context;
  Function<int*> exchange_capture_mode;
  Function<Event*, unsigned> event_create;
  Function<Event> event_destroy;
  Function<Event, Stream> event_record;
  Function<Event> event_query;
  Function<Event> event_synchronize;
};

// Opens libcuda on first use, and never closes it.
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
