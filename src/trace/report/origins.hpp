#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/trace.hpp"

namespace snug::reporting {

inline constexpr FrameId no_frame = std::numeric_limits<FrameId>::max();

// What the report names buffers by. The sites that one line of the job's code reaches by different
// callers are one origin, or each layer of a model would have rows of its own.
struct Origin {
  FrameId frame = no_frame;   // The one that tells most.
  FrameId callee = no_frame;  // Of those that it called, the one that tells most.
  std::uint32_t pool = 0;     // The first with its tag.
  bool before = false;
  // With no stack and not `before`: the sizes have this many bits.
  std::uint8_t size_bits = 0;

  auto operator<=>(const Origin&) const = default;
};

using OriginId = std::uint32_t;

// Numbers the origins as they are met.
class Origins {
 public:
  explicit Origins(const Trace& trace);

  // Of an allocation, a free or a request.
  OriginId of(const TraceEvent& event);
  const Origin& operator[](OriginId id) const { return all_[id]; }

 private:
  struct Naming {
    FrameId frame = no_frame;
    FrameId callee = no_frame;
  };

  [[nodiscard]] bool tells_more(FrameId inner, FrameId outer) const;
  OriginId number(const Site& site, std::uint8_t size_bits);

  // A state has nothing but buffers that were there already.
  [[nodiscard]] bool is_earlier(const Site& site) const { return site.before && !trace_.state; }

  const Trace& trace_;
  std::vector<FrameRole> roles_;
  std::vector<Naming> namings_;  // By stack.
  std::vector<std::uint32_t> first_with_tag_;
  std::vector<Origin> all_;
  std::map<Origin, OriginId> ids_;
  std::unordered_map<std::uint64_t, OriginId> known_;  // By site and size.
};

}  // namespace snug::reporting
