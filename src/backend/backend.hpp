// What the allocator needs from a driver. A backend translates calls and holds no policy.
// Every method is thread-safe, leaves the caller's current device as found, and throws Failure:
// Cause::out_of_memory when, and only when, the driver ran out.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "backend/box.hpp"
#include "base/span.hpp"
#include "base/units.hpp"

namespace snug {

enum class PageHandle : std::uintptr_t {};
enum class EventHandle : std::uintptr_t {};

// The vendor's own handle. Null is the device's default stream, which is never destroyed.
using StreamHandle = void*;

// Unlike a handle, an id is never recycled, unless the identity says so. Ids are below 2^62.
using StreamId = std::uint64_t;
inline constexpr StreamId default_stream_id = 0;

struct StreamIdentity {
  StreamId id = default_stream_id;  // Unknown while capturing.
  bool capturing = false;
  bool per_thread = false;  // The same handle names another stream on another thread.
  bool recyclable = false;  // The driver has no ids: a later stream of the device may get this one.
};

enum class Kind : std::uint8_t { device, managed, pinned, write_combined };
inline constexpr std::array kinds{Kind::device, Kind::managed, Kind::pinned, Kind::write_combined};

constexpr bool is_pinned(Kind kind) {
  return kind == Kind::pinned || kind == Kind::write_combined;
}

constexpr const char* name_of(Kind kind) {
  constexpr std::array names{"device", "managed", "pinned", "write-combined"};
  return names.at(static_cast<std::size_t>(kind));
}

// In place of a device's index.
inline constexpr int host_index = -1;

struct MemoryTraits {
  // Of page sizes and of the addresses they are mapped at. Zero if there is no virtual memory.
  std::size_t granularity = 0;
  std::size_t finest_page = 0;   // If smaller pages than that work too, though more slowly.
  std::size_t range_size = 0;    // How much address space is reasonable to reserve at once.
  bool can_alias = false;        // One page may be mapped at two addresses.
  bool pages_are_cheap = false;  // The cost is in their bytes, not in their number.
  bool host_accessible = false;
  bool can_share = false;          // Pages may be exported and imported.
  bool can_oversubscribe = false;  // More than the total may be allocated.
  std::size_t mapping_margin = 0;  // Free memory that the driver needs to map host pages.
  const char* caveat = nullptr;    // Why virtual memory is missing, or not trusted by default.
};

inline constexpr MemoryTraits managed_traits{.host_accessible = true,
                                             .can_oversubscribe = true,
                                             .caveat = "managed memory cannot be mapped"};
// Drivers refuse a copy that spans two pinned allocations.
inline constexpr MemoryTraits pinned_traits{
    .host_accessible = true, .caveat = "a pinned buffer must lie in one driver allocation"};

struct MemoryInfo {
  std::size_t free = 0;
  std::size_t total = 0;
};

// One kind of memory on one device.
class Memory {
 public:
  virtual ~Memory() = default;

  [[nodiscard]] virtual MemoryTraits traits() const = 0;
  virtual MemoryInfo info() = 0;
  // Where the system promises more than it has, and so never refuses: what it has left just now.
  virtual std::optional<std::size_t> really_free() { return {}; }

  // The driver's plain allocation. Releasing may wait for all queued work, but need not.
  virtual Address allocate(std::size_t size) = 0;
  virtual void release(Address address, std::size_t size) = 0;
  // In its place, for one that a reset of the device has destroyed. It calls no driver.
  virtual void abandon(Address /*address*/, std::size_t /*size*/) {}

  // Virtual memory, where the traits have a granularity. No call waits for queued work.
  virtual Address reserve(std::size_t /*size*/) { no_pages(); }
  virtual void unreserve(Address /*address*/, std::size_t /*size*/) { no_pages(); }
  virtual PageHandle create_page(std::size_t /*size*/) { no_pages(); }
  // Once it is nowhere mapped.
  virtual void release_page(PageHandle /*page*/, std::size_t /*size*/) { no_pages(); }
  // A mapping covers one whole page and is unusable until access is set. Unless `can_alias`, a page
  // may lose its contents when unmapped.
  virtual void map(Address /*address*/, std::size_t /*size*/, PageHandle /*page*/) { no_pages(); }
  virtual void set_access(Address /*address*/, std::size_t /*size*/) { no_pages(); }
  virtual void unmap(Address /*address*/, std::size_t /*size*/) { no_pages(); }
  // Opens one mapping to a peer. Device::enable_access covers only plain allocations.
  virtual void grant(Address /*address*/, std::size_t /*size*/, int /*peer*/) { no_pages(); }

  // A page of locked host memory, which is mapped like any other. Kernels reach it over the link.
  virtual PageHandle create_host_page(std::size_t size);
  virtual void release_host_page(PageHandle /*page*/, std::size_t /*size*/) { no_pages(); }
  // The host memory that such pages draw on.
  virtual std::size_t host_total() { return 0; }

  // A file descriptor for another process, which the caller closes. The page that is imported from
  // it lasts until it is released there, whatever becomes of the first.
  virtual int export_page(PageHandle page);
  virtual PageHandle import_page(int descriptor, std::size_t size);

  // Keeps a mapping or an allocation from being swapped out, until it is unwired or given back.
  // False if the system does not allow it, or never swaps this memory.
  virtual bool wire(Address /*address*/, std::size_t /*size*/) { return false; }
  virtual void unwire(Address /*address*/, std::size_t /*size*/) {}

 private:
  [[noreturn]] static void no_pages();
};

using Deadline = std::chrono::steady_clock::time_point;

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
  // The same without waiting. False, with the event as it was, if that cannot be done just now.
  virtual bool try_record_device(EventHandle event) {
    record_device(event);
    return true;
  }
  // Where a thread's blocking call stands in for such an event, no stream can wait for it, and no
  // capture may begin before it does. These block until that call has returned, for one event or
  // for all. Elsewhere they do nothing.
  virtual void finish_stand_in(EventHandle /*event*/) {}
  virtual void finish_stand_ins() {}
  // False if the deadline passes first.
  virtual bool finish_stand_ins_by(Deadline /*deadline*/) { return true; }
  // Neither disturbs a capture.
  virtual bool query(EventHandle event) = 0;
  virtual void wait(EventHandle event) = 0;
  // False if the deadline comes first. No driver has such a call, so by default it asks and sleeps.
  virtual bool wait_until(EventHandle event, Deadline deadline);
  // Holds back the stream's later work until the event, of any device, has passed. By default the
  // host waits instead.
  virtual void order_after(StreamHandle stream, EventHandle event);
  virtual void synchronize(StreamHandle stream) = 0;
  // The clock by which the device's work takes time.
  virtual std::chrono::nanoseconds clock() { return Deadline::clock::now().time_since_epoch(); }

  // The program may reset the device while its other threads use other devices. The reset ends all
  // events, so none may be made or recorded meanwhile. An idle device gets no work until it is
  // over.
  enum class Reset : std::uint8_t { none, of_idle_device, of_busy_device };
  void begin_reset(bool idle) { reset_ = idle ? Reset::of_idle_device : Reset::of_busy_device; }
  void lose_events() { ++resets_; }
  void end_reset() { reset_ = Reset::none; }
  [[nodiscard]] Reset reset_under_way() const { return reset_; }
  [[nodiscard]] unsigned resets() const { return resets_; }
  // It has no work and can make no event: it is idle and being reset, or has not been started
  // since.
  bool is_stopped() { return reset_ == Reset::of_idle_device || (resets_ > 0 && !has_context()); }

 private:
  virtual bool has_context() { return true; }

  std::atomic<Reset> reset_ = Reset::none;
  std::atomic<unsigned> resets_ = 0;
};

enum class Advice : std::uint8_t {
  read_mostly,
  unset_read_mostly,
  preferred_location,
  unset_preferred_location,
  accessed_by,
  unset_accessed_by,
};

// Work on one device's streams. The caller has checked the bounds, that nothing overlaps or is
// empty, and that the device can reach the memory.
class Transfers {
 public:
  virtual ~Transfers() = default;

  virtual void copy(Address to, Address from, std::size_t size, StreamHandle stream) = 0;
  // No pitch, count of rows or depth reaches 2^31. By default, a copy for each row.
  virtual void copy_box(const Box& box, StreamHandle stream);
  // Repeats the low `width` bytes of `pattern`. The width is 1, 2 or 4, and the span is aligned to
  // it. The span is not in ordinary host memory.
  virtual void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) = 0;

  // Hints on managed memory. `place` is a device's index, or host_index.
  virtual void prefetch(Span span, int place, StreamHandle stream) = 0;
  virtual void advise(Span span, Advice advice, int place) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // Fails as unsupported if the device lacks the kind.
  virtual Memory& memory(Kind kind) = 0;
  virtual Streams& streams() = 0;
  virtual Transfers& transfers() = 0;

  // Pins the caller's memory for all devices.
  virtual void register_host(Span span, bool read_only) = 0;
  virtual void unregister_host(Span span) = 0;
  // Where kernels find pinned or registered memory. Zero if they cannot.
  virtual Address device_address(Address host) = 0;

  // From this device to another's memory. Enabling twice does no harm.
  virtual bool can_access(int peer) = 0;
  virtual void enable_access(int peer) = 0;
};

// What a driver knows about an address.
struct Origin {
  Kind kind = Kind::device;
  int device = 0;
  Span bounds;  // It does not reach beyond these. Empty if they are unknown.
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const char* name() const = 0;
  [[nodiscard]] virtual int device_count() const = 0;
  // Starts the device on first use, which may itself take device memory. `index` must be valid.
  virtual Device& device(int index) = 0;
  // The same in every process that draws on the device's memory, whatever its index is there. It
  // starts no device.
  [[nodiscard]] virtual std::string identity(int index) const = 0;
  // False only if nobody in the process has started the device.
  virtual bool in_use(int /*index*/) { return true; }
  // Empty for ordinary host memory.
  virtual std::optional<Origin> origin_of(Address address) = 0;
  // A driver may not be called in a forked child, or after `main` has returned.
  [[nodiscard]] virtual bool has_driver() const { return true; }
  // Whether its devices may be able to map host pages.
  [[nodiscard]] virtual bool has_host_pages() const { return false; }
  // Whether one stream may be known by several handles, as a SYCL queue is by each of its copies.
  [[nodiscard]] virtual bool streams_have_copies() const { return false; }
};

using Uuid = std::array<unsigned char, 16>;
// As the vendors' tools write it: "GPU-", and five groups of digits.
std::string identity_of(const Uuid& uuid);

// Those that may have work queued.
std::vector<Streams*> devices_in_use(Backend& backend);

}  // namespace snug
