#pragma once

#include <atomic>

#include "backend/backend.hpp"
#include "backend/device_waits.hpp"
#include "backend/hip/runtime.hpp"

namespace snug::hip {

// Later releases of ROCm name the default stream 1 as well: hipStreamLegacy.
inline bool is_default(StreamHandle stream) {
  return to_address(stream) <= 1;
}

// Some of ROCm's calls take hipStreamLegacy for a pointer and follow it.
inline hipStream_t native(StreamHandle stream) {
  return is_default(stream) ? nullptr : static_cast<hipStream_t>(stream);
}

class HipStreams final : public Streams {
 public:
  HipStreams(Backend& backend, int device) : backend_(backend), device_(device) {}

  // ROCm 5 and 6 have no stream ids, so the handle has to serve.
  StreamIdentity identify(StreamHandle stream) override {
    if (is_default(stream)) return {};
    const bool per_thread = native(stream) == hipStreamPerThread;
    if (in_capture(stream)) return {.capturing = true, .per_thread = per_thread};
    const auto id = [](std::uint64_t number, int device) {
      return (number << 8) | static_cast<std::uint64_t>(device);
    };
    if (!per_thread) {
      return {.id = id(to_address(stream) >> 2, device_of(stream)), .recyclable = true};
    }
    // Odd, which no handle is after the shift.
    static std::atomic<std::uint64_t> threads = 0;
    thread_local const std::uint64_t thread = (2 * threads++) + 1;
    return {.id = id(thread, device_), .per_thread = true};
  }

  Streams& owner(StreamHandle stream) override {
    if (is_default(stream) || native(stream) == hipStreamPerThread) return *this;
    return backend_.device(device_of(stream)).streams();
  }

  StreamHandle create_stream() override {
    const DeviceScope scope(device_);
    hipStream_t stream = nullptr;
    SNUG_HIP(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    return stream;
  }

  void destroy_stream(StreamHandle stream) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipStreamDestroy, native(stream));
  }

  EventHandle create_event() override {
    const DeviceScope scope(device_);
    hipEvent_t event = nullptr;
    SNUG_HIP(hipEventCreateWithFlags, &event, hipEventDisableTiming);
    return EventHandle{to_address(event)};
  }

  void destroy_event(EventHandle event) override {
    waits_.forget(event);
    const DeviceScope scope(device_);
    SNUG_HIP(hipEventDestroy, native_event(event));
  }

  bool in_capture(StreamHandle stream) override {
    const DeviceScope scope(device_);
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    // The answer for the default stream, while a blocking stream is capturing.
    return answers(hipStreamIsCapturing(native(stream), &status), hipErrorStreamCaptureImplicit,
                   "hipStreamIsCapturing") ||
           status != hipStreamCaptureStatusNone;
  }

  void record(EventHandle event, StreamHandle stream) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipEventRecord, native_event(event), native(stream));
    waits_.forget(event);
  }

  void record_device(EventHandle event) override {
    if (try_record_device(event)) return;
    synchronize_device();  // Whatever the event covered before, if anything, is then finished too.
    waits_.forget(event);
  }

  bool try_record_device(EventHandle event) override { return waits_.try_record(event); }
  void finish_stand_in(EventHandle event) override { waits_.wait(event); }
  void finish_stand_ins() override { waits_.wait_for_all(); }
  bool finish_stand_ins_by(Deadline deadline) override { return waits_.wait_for_all(deadline); }

  bool query(EventHandle event) override {
    if (!waits_.passed(event)) return false;
    const DeviceScope scope(device_);
    return !answers(hipEventQuery(native_event(event)), hipErrorNotReady, "hipEventQuery");
  }

  void wait(EventHandle event) override {
    waits_.wait(event);
    const DeviceScope scope(device_);
    SNUG_HIP(hipEventSynchronize, native_event(event));
  }

  void order_after(StreamHandle stream, EventHandle event) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipStreamWaitEvent, native(stream), native_event(event), 0);
  }

  void synchronize(StreamHandle stream) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipStreamSynchronize, native(stream));
  }

 private:
  static hipEvent_t native_event(EventHandle event) {
    return static_cast<hipEvent_t>(to_pointer(static_cast<Address>(event)));
  }

  static int device_of(StreamHandle stream) {
    const int device = hipGetStreamDeviceId(native(stream));
    if (device < 0) fail(Cause::invalid_argument, "{} is no live HIP stream", stream);
    return device;
  }

  void synchronize_device() const {
    const DeviceScope scope(device_);
    check(hipDeviceSynchronize(), "hipDeviceSynchronize");
  }

  Backend& backend_;
  int device_;
  DeviceWaits waits_{[this] { synchronize_device(); }};
};

}  // namespace snug::hip
