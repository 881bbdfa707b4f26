// The state that all devices of one simulated machine share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "base/error.hpp"

namespace snug::sim {

struct Options {
  int devices = 1;
  std::size_t capacity = max_bytes;  // Of each device.
  MemoryTraits traits{.granularity = 2 * mib, .range_size = tib, .can_alias = true};
  std::size_t address_space = 64 * max_bytes;  // What each device may have reserved at once.
};

enum class Call : std::uint8_t {
  info,
  reserve,
  unreserve,
  create_page,
  release_page,
  map,
  set_access,
  unmap,
  identify,
  create_event,
  destroy_event,
  record,
  record_device,
  query,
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

// A queued kernel, known by the memory it touches.
struct Work {
  Address address = 0;
  std::size_t size = 0;
  std::vector<Extent> extents;
};

// A stream's work, which outlives its handle.
struct Queue {
  StreamId id = default_stream_id;
  Streams* device = nullptr;
  bool capturing = false;
  std::uint64_t finished = 0;
  std::deque<Work> work;

  [[nodiscard]] std::uint64_t queued() const { return finished + work.size(); }
  void finish_up_to(std::uint64_t position) {
    for (; finished < position && !work.empty(); ++finished) work.pop_front();
  }
};

struct Injection {
  Call call{};
  std::uint64_t at = 0;
  Cause cause{};
};

struct Model {
  explicit Model(const Options& chosen) : options(chosen) {}

  // Locks the model and counts a driver call, which fails if a test asked for that.
  [[nodiscard]] std::unique_lock<std::mutex> enter(Call call);
  // Notes a broken rule and throws. The note stays even if the caller recovers.
  void require(bool kept, const char* rule);
  std::shared_ptr<Queue> new_queue(Streams& device);

  const Options options;
  std::mutex mutex;
  std::array<std::uint64_t, call_kinds> calls{};
  std::vector<Injection> injections;
  std::vector<std::string> violations;
  std::vector<std::shared_ptr<Queue>> queues;  // All that are in use or have unfinished work.
  std::map<Address, std::shared_ptr<Queue>> handles;
  std::map<Address, std::size_t> ranges;
  std::uint64_t last_id = 0;
};

}  // namespace snug::sim
