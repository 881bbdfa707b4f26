// From a caller's stream handle to what the heap needs to know of it.
#pragma once

#include "base/error.hpp"
#include "core/request.hpp"

namespace snug {

// As a stream argument: all work queued on the device.
inline StreamHandle any_stream() {
  return to_pointer(unlimited);
}

inline Stream identify(Streams& streams, StreamHandle handle) {
  if (handle == nullptr) return {};
  if (handle == any_stream()) return {.id = any_stream_id};
  const StreamIdentity identity = streams.identify(handle);
  if (!identity.capturing) return {handle, identity.id, identity.per_thread, identity.recyclable};
  // Most drivers do not tell a capturing stream's id, so one is made of its handle.
  constexpr StreamId made_up = StreamId{1} << 62;
  thread_local const char own_stream = 0;
  const bool told = identity.id != default_stream_id && !identity.recyclable;
  const StreamId id = made_up | to_address(identity.per_thread ? &own_stream : handle);
  return {.handle = handle, .id = told ? identity.id : id, .capturing = true};
}

// For an `action`, such as "copy", that needs one stream whose work runs now.
inline Stream identify_real(Streams& streams, StreamHandle handle, const char* action) {
  if (handle == any_stream()) {
    fail(Cause::invalid_argument, "cannot {} with SNUG_STREAM_ANY; name one stream", action);
  }
  const Stream stream = identify(streams, handle);
  if (stream.capturing) {
    fail(Cause::unsupported, "cannot {} on a stream that is capturing a graph", action);
  }
  return stream;
}

}  // namespace snug
