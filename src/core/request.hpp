#pragma once

#include "core/block.hpp"

namespace snug {

using PoolId = std::uint64_t;
inline constexpr PoolId no_pool = 0;

// Stands for all work queued on the device. It has no handle.
inline constexpr StreamId any_stream_id = std::numeric_limits<StreamId>::max();

struct StackNode;

// A stream passed to the call in progress, and for that long known to be alive.
struct Stream {
  StreamHandle handle = nullptr;
  StreamId id = default_stream_id;
  bool per_thread = false;
  bool recyclable = false;
  bool capturing = false;  // Its id is then made up, until the heap has admitted it.
};

// What a buffer's memory must be safe for when it is handed out.
enum class Order : std::uint8_t {
  stream,  // Work that is queued on the request's stream from now on.
  idle,    // Work on any stream.
  host,    // The host too. It gets no aliases.
};

struct Request {
  std::size_t size = 0;  // Above zero and at most max_bytes.
  std::size_t alignment = min_alignment;
  Stream stream;
  Order order = Order::stream;
  PoolId pool = no_pool;
  const StackNode* stack = nullptr;  // With the `stacks` setting.
};

}  // namespace snug
