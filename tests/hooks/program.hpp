// The steps of which the tests' programs are made. Each fails the test if its call fails.
#pragma once

#include "hooks/checks.hpp"

namespace snug::stand_in {

// No device has room for two, so the second must get the first one's memory.
inline constexpr std::size_t most_of_device = 640 * mib;
inline constexpr std::array small_and_large{4 * kib, most_of_device};

inline cuda::Context use_device(int device) {
  cuda::Context context = nullptr;
  ok(cuDevicePrimaryCtxRetain(&context, device));
  ok(cuCtxSetCurrent(context));
  return context;
}

// Of the thread's context.
inline Stream new_stream(unsigned flags = cuda::stream_non_blocking) {
  Stream stream;
  ok(cuCtxGetDevice(&stream.device));
  ok(cuStreamCreate(&stream.handle, flags));
  return stream;
}

// Makes the first device current, and gives a stream of it.
inline Stream start() {
  EXPECT_FALSE(driver_has_started()) << "Each test needs a process of its own; use ctest.";
  ok(cuInit(0));
  use_device(0);
  return new_stream();
}

inline Buffer allocate(std::size_t size, Stream stream, Place place = Place::current()) {
  Buffer buffer{.size = size};
  ok(cuMemAllocAsync(&buffer.address, size, stream.handle), place);
  return buffer;
}

inline Buffer allocate_plain(std::size_t size, Place place = Place::current()) {
  Buffer buffer{.size = size};
  ok(cuMemAlloc_v2(&buffer.address, size), place);
  return buffer;
}

// As a framework in the same process does.
inline Buffer allocate_tensor(std::size_t size, Stream stream, Place place = Place::current()) {
  void* pointer = nullptr;
  ok(snug_malloc(heap(), size, stream.device, stream.handle, &pointer), place);
  return {to_address(pointer), size};
}

inline void free_on(Stream stream, Buffer buffer, Place place = Place::current()) {
  ok(cuMemFreeAsync(buffer.address, stream.handle), place);
}

// Queues a kernel that overwrites the buffer. It throws if that could race with other work.
inline Buffer use(Buffer buffer, Stream stream) {
  claim(stream, buffer.pointer(), buffer.size);
  launch(stream, buffer.pointer(), buffer.size);
  return buffer;
}

inline bool is_busy(Stream stream) {
  return cuStreamQuery(stream.handle) == cuda::error_not_ready;
}

inline void begin_graph(Stream stream, Place place = Place::current()) {
  ok(cuStreamBeginCapture_v2(stream.handle, capture_mode_global), place);
}

// It fails if anything has invalidated the capture.
inline void end_graph(Stream stream, Place place = Place::current()) {
  void* graph = nullptr;
  ok(cuStreamEndCapture(stream.handle, &graph), place);
}

inline void* default_pool(int device = 0) {
  void* pool = nullptr;
  ok(cuDeviceGetDefaultMemPool(&pool, device));
  return pool;
}

inline void* new_pool() {
  const PoolProperties properties;
  void* pool = nullptr;
  ok(cuMemPoolCreate(&pool, &properties));
  return pool;
}

// A buffer of device 1 that the default stream of device 0 may use.
inline Buffer recorded_on_first_device() {
  start();
  free_on({}, allocate(kib, {}));
  use_device(1);
  const Buffer buffer = allocate_tensor(most_of_device, {.device = 1});
  ok(snug_record_stream_of(heap(), buffer.pointer(), 0, nullptr));
  return buffer;
}

inline std::size_t free_bytes() {
  std::size_t bytes = 0;
  std::size_t total = 0;
  ok(cuMemGetInfo_v2(&bytes, &total));
  return bytes;
}

}  // namespace snug::stand_in
