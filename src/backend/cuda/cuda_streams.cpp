#include "backend/cuda/cuda_streams.hpp"

#include "backend/cuda/driver.hpp"
#include "base/error.hpp"

namespace snug::cuda {
namespace {

Event native(EventHandle event) {
  return to_pointer(static_cast<Address>(event));
}

bool is_default(StreamHandle stream) {
  return stream == nullptr || to_address(stream) == stream_legacy;
}

bool is_per_thread(StreamHandle stream) {
  return to_address(stream) == stream_per_thread;
}

// A green context is a share of the primary one's processors, and has the same memory and events.
bool is_green(StreamHandle stream) {
  Context green = nullptr;
  if (driver().stream_green_context.unchecked != nullptr)
    driver().stream_green_context(stream, &green);
  return green != nullptr;
}

// Makes a call on a stream. These calls are on the fast path, and an ordinary handle knows its
// context, so ours is made current only for the special handles, or if the driver insists.
template <typename Call>
Result on_stream(Context context, StreamHandle stream, const Call& call) {
  if (!is_default(stream) && !is_per_thread(stream)) {
    if (const Result result = call(); result != error_invalid_context) return result;
  }
  const ContextScope scope(context);
  return call();
}

}  // namespace

StreamIdentity CudaStreams::identify(StreamHandle stream) {
  if (is_default(stream)) return {};
  const bool per_thread = is_per_thread(stream);
  // Asking a capturing stream for its id would break the capture.
  if (in_capture(stream)) return {.capturing = true, .per_thread = per_thread};
  unsigned long long id = 0;
  const auto& get_id = driver().stream_id;
  check(on_stream(context_, stream, [&] { return get_id.unchecked(stream, &id); }), get_id.symbol);
  return {.id = id + 1, .per_thread = per_thread};  // Keeps clear of default_stream_id.
}

Streams& CudaStreams::owner(StreamHandle stream) {
  const ContextScope ours(context_);
  Context context = nullptr;
  driver().stream_context(stream, &context);
  if (context == context_) return *this;
  const ContextScope theirs(context);
  int device = 0;
  driver().context_device(&device);
  // An event must be of its stream's context, and ours are all of primary contexts.
  const auto primary = [&] {
    return static_cast<CudaStreams*>(&backend_.device(device).streams());
  };
  const bool is_primary = backend_.in_use(device) && primary()->context_ == context;
  if (!is_primary && !is_green(stream)) {
    fail(Cause::unsupported,
         "stream {} is not of the primary context of device {}, nor of a green one", stream,
         device);
  }
  return *primary();
}

StreamHandle CudaStreams::create_stream() {
  const ContextScope scope(context_);
  Stream stream = nullptr;
  driver().stream_create(&stream, stream_non_blocking);
  return stream;
}

void CudaStreams::destroy_stream(StreamHandle stream) {
  const ContextScope scope(context_);
  driver().stream_destroy(stream);
}

EventHandle CudaStreams::create_event() {
  const ContextScope scope(context_);
  Event event = nullptr;
  driver().event_create(&event, event_disable_timing);
  return EventHandle{to_address(event)};
}

void CudaStreams::destroy_event(EventHandle event) {
  waits_.forget(event);
  const ContextScope scope(context_);
  driver().event_destroy(native(event));
}

bool CudaStreams::in_capture(StreamHandle stream) {
  int status = capture_status_none;
  const auto& ask = driver().stream_is_capturing;
  const Result result = on_stream(context_, stream, [&] { return ask.unchecked(stream, &status); });
  // The default stream, while a blocking stream is capturing.
  if (result == error_capture_implicit) return true;
  check(result, ask.symbol);
  return status != capture_status_none;
}

void CudaStreams::record(EventHandle event, StreamHandle stream) {
  const auto& call = driver().event_record;
  check(on_stream(context_, stream, [&] { return call.unchecked(native(event), stream); }),
        call.symbol);
  waits_.forget(event);
}

void CudaStreams::record_device(EventHandle event) {
  if (try_record_device(event)) return;
  synchronize_device();  // Whatever the event covered before, if anything, is then finished too.
  waits_.forget(event);
}

bool CudaStreams::try_record_device(EventHandle event) {
  if (driver().context_record.unchecked == nullptr) return waits_.try_record(event);
  const UnsafeCallScope scope(context_);  // For the sake of captures on other devices.
  driver().context_record(context_, native(event));
  return true;
}

void CudaStreams::synchronize_device() {
  const UnsafeCallScope scope(context_);
  driver().context_synchronize();
}

bool CudaStreams::query(EventHandle event) {
  if (!waits_.passed(event)) return false;
  const UnsafeCallScope scope(context_);
  const Result result = driver().event_query.unchecked(native(event));
  if (result == error_not_ready) return false;
  check(result, driver().event_query.symbol);
  return true;
}

void CudaStreams::wait(EventHandle event) {
  waits_.wait(event);
  const UnsafeCallScope scope(context_);
  driver().event_synchronize(native(event));
}

void CudaStreams::order_after(StreamHandle stream, EventHandle event) {
  const UnsafeCallScope scope(context_);
  driver().stream_wait(stream, native(event), 0);
}

void CudaStreams::synchronize(StreamHandle stream) {
  const UnsafeCallScope scope(context_);
  driver().stream_synchronize(stream);
}

}  // namespace snug::cuda
