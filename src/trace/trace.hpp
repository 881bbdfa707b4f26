// What every format is read into: the calls on one device, and what else the file says of them.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "core/launch.hpp"
#include "core/overhead.hpp"
#include "core/request.hpp"
#include "core/usage.hpp"
#include "trace/stacks.hpp"

namespace snug {

enum class Action : std::uint8_t {
  allocate,
  free,
  step,
  restore,       // A buffer that is live with no call: it was before the trace, or its pool woke.
  use,           // `record_stream`.
  trim,          // Down to `size` cached bytes.
  release_pool,  // That of the site.
};

// How a buffer was asked for or freed, beyond its size and stream.
struct Manner {
  std::uint8_t alignment_log2 = 0;
  Order order = Order::stream;
  bool device_synced = false;
};

using SiteId = std::uint32_t;

struct TraceEvent {
  std::size_t size = 0;
  std::uint32_t slot = 0;  // Names the buffer while it lives; reused afterwards.
  SiteId site = 0;         // A free has that of its allocation.
  std::uint32_t stream = 0;
  Action action = Action::step;
  Manner manner;

  [[nodiscard]] bool adds_buffer() const {
    return action == Action::allocate || action == Action::restore;
  }
};

// Where buffers come from.
struct Site {
  StackId stack = no_stack;
  std::uint32_t pool = 0;
  bool before = false;  // They were live when the trace began.

  auto operator<=>(const Site&) const = default;
};

struct TracePool {
  std::string tag;
  StrategyName strategy = StrategyName::automatic;
  bool keeps_pages = false;  // As a graph's pool does.
  Spill spill = Spill::as_needed;
};

// A value that holds from the moment when `after` events have been played.
template <typename Value>
struct Level {
  std::size_t after = 0;
  Value value{};
};

// A request that failed in the recorded job. It is not among the events.
struct FailedRequest {
  std::size_t after = 0;  // This many events.
  TraceEvent request;
  std::size_t live = 0;
  std::size_t unseen = 0;  // The part of `live` that the events do not account for.
  std::optional<std::size_t> held;
  std::optional<std::size_t> device_free;
  std::optional<std::size_t> limit;
  std::size_t spilled = 0;
  std::size_t spill_limit = 0;  // Zero if spilling was off.
};

// Work that the recorded job queued. It is not among the events.
struct TraceLaunch {
  std::size_t after = 0;    // This many events.
  std::size_t buffers = 0;  // It names the next so many of `Trace::launched_slots`.
  std::uint32_t kernel = 0;
  Launch::Kind kind = Launch::Kind::kernel;
};

// Bytes that were copied to the device, and to the host.
struct Moved {
  std::size_t in = 0;
  std::size_t out = 0;
};

struct TraceDevice {
  std::string kind = "device";  // Or "cpu", or another kind of memory such as "pinned".
  int index = 0;

  // "0", "cpu" or "pinned:0".
  [[nodiscard]] std::string name() const;
  static TraceDevice parse(std::string_view name);
  auto operator<=>(const TraceDevice&) const = default;
};

struct DeviceActivity {
  TraceDevice device;
  std::uint64_t allocations = 0;
  std::size_t failures = 0;
};

// Checked on reading: every free, use or launch follows its buffer's allocation.
struct Trace {
  std::string format;       // A key for programs, such as "pytorch_snapshot".
  std::string format_name;  // For people, such as "PyTorch snapshot".
  TraceDevice device;
  std::vector<DeviceActivity> devices;  // All those of the file.
  bool device_is_default = false;       // It was chosen from several, as the busiest.
  std::vector<std::string> warnings;

  std::deque<TraceEvent> events;  // A vector would need twice the memory while it grows.
  std::size_t slots = 0;
  std::size_t streams = 1;  // Stream 0 is the default stream.
  std::vector<Site> sites{1};
  std::vector<TracePool> pools{1};  // Pool 0 is no pool.
  Stacks stacks;
  std::deque<TraceLaunch> launches;
  std::deque<std::uint32_t> launched_slots;

  std::uint64_t allocations = 0;
  std::size_t events_before = 0;  // The first events restore what was live before the trace.
  std::size_t live_before = 0;
  std::size_t peak_live = 0;           // `unlimited` if the sum overflows.
  std::size_t peak_live_after = 0;     // This many events, the first time.
  std::size_t peak_live_in_trace = 0;  // Of the buffers that the file itself allocates.

  // Of the recorded job, where the file tells.
  std::vector<Level<std::size_t>> held;
  std::vector<Level<std::size_t>> spilled;  // Empty if nothing ever was.
  std::vector<Level<Moved>> moves;          // Each is one batch.
  std::vector<Level<double>> seconds;       // Since the first event, a millisecond or more apart.
  std::vector<FailedRequest> failures;
  std::optional<std::size_t> capacity;  // The whole of the device's memory.
  bool has_expandable_segments = false;
  std::optional<Overhead> state;  // If the file has one moment, and no history.

  [[nodiscard]] std::optional<std::size_t> peak_held() const;
  [[nodiscard]] std::size_t peak_spilled() const;
};

}  // namespace snug
