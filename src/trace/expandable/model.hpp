#pragma once

#include "trace/expandable/segment.hpp"
#include "trace/progress.hpp"
#include "trace/trace.hpp"

namespace snug::expandable {

// Plays a trace as PyTorch with `expandable_segments:True` would serve it, if no work were queued.
class Model {
 public:
  struct Figures {
    std::size_t live = 0;
    std::size_t allocated = 0;  // With the rounding.
    std::size_t held = 0;
    std::size_t peak_live = 0;
    std::size_t peak_held = 0;
    std::uint64_t driver_calls = 0;
  };

  explicit Model(const Trace& trace, std::size_t capacity = unlimited)
      : trace_(trace),
        capacity_(std::min(capacity, max_bytes)),
        buffers_(trace.slots),
        is_kept_(trace.pools.size()) {}

  // As those of Player.
  void play_next();
  void play_until(std::size_t count, std::string_view task, const Progress& progress);
  void try_out(const TraceEvent& request) { free(allocate(request)); }
  [[nodiscard]] std::size_t played() const { return played_; }

  void empty_cache();
  [[nodiscard]] const Figures& figures() const { return figures_; }
  [[nodiscard]] std::size_t cached_in_pools() const;

 private:
  // Each has a segment of its own.
  struct Owner {
    std::uint32_t pool = 0;
    std::uint32_t stream = 0;
    bool is_small = false;

    auto operator<=>(const Owner&) const = default;
  };
  struct Buffer {
    Segment* segment = nullptr;  // Null for zero bytes.
    Address start = 0;
    std::size_t requested = 0;
  };

  Buffer allocate(const TraceEvent& event);
  std::optional<Address> grow(Segment& segment, std::size_t size);
  void free(const Buffer& buffer);
  [[noreturn]] void refuse(std::size_t size) const;

  const Trace& trace_;
  const std::size_t capacity_;
  std::size_t played_ = 0;
  std::map<Owner, Segment> segments_;
  std::vector<Buffer> buffers_;  // By slot.
  std::vector<bool> is_kept_;    // By pool: its graphs need its cache.
  Figures figures_;
};

}  // namespace snug::expandable
