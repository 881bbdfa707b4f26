// What the heap needs from a driver. A backend translates calls and holds no policy.
// Every method is thread-safe, leaves the caller's current device as found, and throws Failure:
// Cause::out_of_memory when, and only when, the driver ran out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/units.hpp"

namespace snug {

enum class PageHandle : std::uintptr_t {};
enum class EventHandle : std::uintptr_t {};

// The vendor's own handle. Null is the device's default stream, which is never destroyed.
using StreamHandle = void*;

// Unlike a handle, an id is never recycled.
using StreamId = std::uint64_t;
inline constexpr StreamId default_stream_id = 0;

struct StreamIdentity {
  StreamId id = default_stream_id;  // Unknown while capturing.
  bool capturing = false;
  bool per_thread = false;  // The same handle names another stream on another thread.
};

struct MemoryTraits {
  std::size_t granularity = 0;  // Of page sizes and of the addresses they are mapped at.
  std::size_t range_size = 0;   // How much address space is reasonable to reserve at once.
  bool can_alias = false;       // One page may be mapped at two addresses.
};

struct MemoryInfo {
  std::size_t free = 0;
  std::size_t total = 0;
};

// Addresses and pages of one kind of memory. No call waits for queued work.
class VirtualMemory {
 public:
  virtual ~VirtualMemory() = default;

  [[nodiscard]] virtual MemoryTraits traits() const = 0;
  virtual MemoryInfo info() = 0;

  virtual Address reserve(std::size_t size) = 0;
  virtual void unreserve(Address address, std::size_t size) = 0;

  virtual PageHandle create_page(std::size_t size) = 0;
  virtual void release_page(PageHandle page, std::size_t size) = 0;  // Once nowhere mapped.

  // A mapping covers one whole page and is unusable until access is set. Unless `can_alias`, a page
  // may lose its contents when unmapped.
  virtual void map(Address address, std::size_t size, PageHandle page) = 0;
  virtual void set_access(Address address, std::size_t size) = 0;
  virtual void unmap(Address address, std::size_t size) = 0;
};

// Streams and events of one device. A stream passed in must be alive.
class Streams {
 public:
  virtual ~Streams() = default;

  // Cheap, and safe during capture. Accepts the streams of the backend's other devices too.
  virtual StreamIdentity identify(StreamHandle stream) = 0;
  // The device that runs `stream`. Not for a capturing stream.
  virtual Streams& owner(StreamHandle stream) = 0;

  virtual StreamHandle create_stream() = 0;
  virtual void destroy_stream(StreamHandle stream) = 0;  // Its queued work still runs.

  virtual EventHandle create_event() = 0;
  virtual void destroy_event(EventHandle event) = 0;
  // Whether an event on the stream would disturb a graph capture just now. That can be so for the
  // default stream too, which is never captured itself.
  virtual bool in_capture(StreamHandle stream) = 0;
  virtual void record(EventHandle event, StreamHandle stream) = 0;
  // Covers all work queued on the device, destroyed streams included. May wait for that work, and
  // breaks any capture under way on the device.
  virtual void record_device(EventHandle event) = 0;
  // Neither disturbs a capture.
  virtual bool query(EventHandle event) = 0;
  virtual void wait(EventHandle event) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  virtual VirtualMemory& memory() = 0;
  virtual Streams& streams() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const char* name() const = 0;
  [[nodiscard]] virtual int device_count() const = 0;
  // Starts the device on first use, which may itself take device memory. `index` must be valid.
  virtual Device& device(int index) = 0;
};

}  // namespace snug
