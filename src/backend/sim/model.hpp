// The state that all devices of one simulated machine share.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "backend/backend.hpp"
#include "backend/sim/clock.hpp"
#include "base/error.hpp"

namespace snug::sim {

struct Options {
  int devices = 1;
  std::size_t capacity = max_bytes;  // Of each kind on each device.
  MemoryTraits traits{.granularity = 2 * mib, .range_size = tib, .can_alias = true};
  std::size_t address_space = 64 * max_bytes;  // What each device may have reserved at once.
  std::size_t misalignment = 0;                // Of plain allocations of device memory.
  std::size_t wirable = 0;                     // Bytes that the system lets each heap lock.
  bool stream_ids = true;
  bool device_events = true;  // Without them, only one can be under way, as with DeviceWaits.
  bool peer_access = true;
  std::size_t host_capacity = max_bytes;  // For each device's host pages. Zero if it has none.
};

enum class Call : std::uint8_t {
  info,
  allocate,
  release,
  reserve,
  unreserve,
  create_page,
  release_page,
  map,
  set_access,
  unmap,
  grant,
  export_page,
  import_page,
  transfer,
  identify,
  create_stream,
  destroy_stream,
  create_event,
  destroy_event,
  record,
  record_device,
  query,
  order_after,
  wait_until,
  wait,
};
inline constexpr std::size_t call_kinds = static_cast<std::size_t>(Call::wait) + 1;

// Bytes of physical memory: [begin, end) within one page.
struct Extent {
  PageHandle page{};
  std::size_t begin = 0;
  std::size_t end = 0;

  bool operator==(const Extent&) const = default;
  [[nodiscard]] bool overlaps(const Extent& other) const {
    return page == other.page && begin < other.end && other.begin < end;
  }
};

struct Queue;
// How far along each of some queues.
using Points = std::map<std::shared_ptr<Queue>, std::uint64_t>;

// A queued kernel, known by the memory it touches.
struct Work {
  Address address = 0;
  std::size_t size = 0;
  std::vector<Extent> extents;
  Points after;
  Clock::Time ends_at{};
};

// A stream's work, which outlives its handle.
struct Queue {
  StreamId id = default_stream_id;
  Streams* device = nullptr;
  bool capturing = false;
  bool stalled = false;
  std::uint64_t finished = 0;
  std::deque<Work> work;
  Points after;  // Its new work is ordered after these.

  [[nodiscard]] std::uint64_t queued() const { return finished + work.size(); }
  void finish_up_to(std::uint64_t position) {
    for (; finished < position && !work.empty(); ++finished) work.pop_front();
  }
};

// What a device has given out and not got back.
struct Outstanding {
  std::size_t page_bytes = 0;
  std::size_t pages = 0;  // Without host pages.
  std::size_t mappings = 0;
  std::size_t reserved_bytes = 0;
  std::size_t host_page_bytes = 0;

  bool operator==(const Outstanding&) const = default;
};

// A plain allocation is one page with one mapping.
struct Page {
  std::size_t size = 0;
  int mappings = 0;
  int handles = 1;  // One more for each import.
  bool on_host = false;
  Outstanding* charged = nullptr;                                 // Its device's.
  std::map<std::size_t, std::array<std::byte, 4 * kib>> written;  // By offset; the rest reads zero.

  std::byte& byte_at(std::size_t offset) {
    return written[align_down(offset, 4 * kib)].at(offset % (4 * kib));
  }
};

struct Mapping {
  std::size_t size = 0;
  PageHandle page{};
  int device = 0;
  Kind kind = Kind::device;
  bool plain = false;
  std::set<int> accessors;
};

// A prefetch, which has no advice, or an advice.
struct Hint {
  Address address = 0;
  std::size_t size = 0;
  std::optional<Advice> advice;
  int place = 0;

  bool operator==(const Hint&) const = default;
};

struct Injection {
  std::optional<Call> call;  // Empty for any.
  std::uint64_t after = 0;
  Cause cause{};
};

// The machine's lock. It also tells a test whether a thread is in the driver, whose own use of host
// memory is not the allocator's.
class DriverLock {
 public:
  void lock() {
    mutex_.lock();
    held_here() = true;
  }
  void unlock() {
    held_here() = false;
    mutex_.unlock();
  }
  static bool& held_here() {
    thread_local bool held = false;
    return held;
  }

 private:
  std::mutex mutex_;
};

struct Model {
  explicit Model(const Options& chosen) : options(chosen) {}
  // Queues that are ordered after each other would keep each other alive.
  ~Model() {
    for (const auto& queue : queues) {
      queue->after.clear();
      queue->work.clear();
    }
  }

  // Locks the model and counts a driver call, which fails if a test asked for that.
  [[nodiscard]] std::unique_lock<DriverLock> enter(Call call);
  // Notes a broken rule and throws. The note stays even if the caller recovers.
  void require(bool kept, const char* rule);
  std::shared_ptr<Queue> new_queue(Streams& device);

  [[nodiscard]] bool any_mapped(Address address, std::size_t size) const;
  [[nodiscard]] std::optional<Origin> origin_of(Address address) const;
  // The physical memory behind some addresses. `device`, or else their own, must have access.
  std::vector<Extent> resolve(Address address, std::size_t size, std::optional<int> device = {});
  [[nodiscard]] std::size_t host_bytes(const std::vector<Extent>& extents) const;
  void require_unused(Span span);
  // For a call that blocks, with no deadline, until the machine is idle.
  void note_wait_for_all();

  const Options options;
  DriverLock mutex;
  Clock clock;
  std::array<std::uint64_t, call_kinds> calls{};
  std::vector<Injection> injections;
  std::vector<Call> failed;  // By an injection.
  std::vector<std::string> violations;
  std::vector<std::shared_ptr<Queue>> queues;  // All that are in use or have unfinished work.
  std::map<Address, std::shared_ptr<Queue>> handles;
  std::map<Address, std::size_t> ranges;
  std::map<PageHandle, Page> pages;
  std::map<Address, Mapping> mappings;
  std::map<Address, Origin> registered;
  std::set<std::pair<int, int>> peers;  // The first may access the second's plain allocations.
  std::vector<Hint> hints;
  std::uint64_t last_id = 0;
  std::uint64_t stalls = 0;  // Calls that blocked on unfinished work, with no deadline.
};

}  // namespace snug::sim
