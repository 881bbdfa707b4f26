// What neighbours say to each other. A process listens once for each device that it uses, and a
// connection carries one question and its answer.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>

#include "base/units.hpp"

namespace snug::neighbours {

// The last byte is the protocol's version. A question with any other mark gets this one back.
inline constexpr std::array<char, 8> mark{'s', 'n', 'u', 'g', 'n', 'b', 'r', 2};

// Any bytes at all, which need escaping wherever they are shown.
template <std::size_t Size>
class Text {
 public:
  static constexpr std::size_t longest = Size;

  Text() = default;
  // What does not fit is cut off.
  Text(std::string_view text) { text.copy(bytes_.data(), Size); }

  [[nodiscard]] std::string_view view() const {
    return {bytes_.begin(), std::ranges::find(bytes_, '\0')};
  }

 private:
  std::array<char, Size> bytes_{};
};

struct Question {
  // The first four are answered at once, and the rest once they are done.
  enum class Verb : std::uint64_t {  // NOLINT(performance-enum-size)
    figures,
    give_cache,
    give_spare,  // To one that can spill: cache that is not needed, and an idle process's live
                 // memory.
    give_back,   // To one that has given, and would fail: live memory too, however busy it is.
    trim,        // These cover all devices of the allocator.
    start_recording,
    stop_recording,
  };

  std::array<char, 8> mark = neighbours::mark;
  Verb verb = Verb::figures;
  std::uint64_t bytes = 0;  // To give.
  Text<4096> path;          // To record to, as in the `record` setting. It is absolute.
};

// In bytes, of device and managed memory together, and then counts since the process began.
struct Figures {
  std::uint64_t live = 0;
  std::uint64_t cached = 0;
  std::uint64_t pending = 0;
  std::uint64_t held = 0;
  std::uint64_t spilled = 0;
  std::uint64_t sleeping = 0;  // In the buffers of pools that are asleep.
  std::uint64_t pinned = 0;    // Held on the host.
  std::uint64_t outside = 0;   // Taken from the driver by other libraries.
  std::uint64_t given = 0;     // To neighbours, in all.
  std::uint64_t shortages = 0;
  std::uint64_t out_of_memory = 0;
};

// What a process expects to be able to give just now.
struct Offer {
  std::uint64_t cache = 0;
  std::uint64_t live = 0;       // That could spill.
  std::uint64_t spare = 0;      // Of both.
  std::uint64_t under_way = 0;  // What it has been asked for, and is still working on.
  std::uint64_t needs_cache = 0;
  std::uint64_t is_claiming = 0;  // The rank with which it is waiting for memory, as in Claim.
};

// The bytes of a tag's or a line's buffers, or those that a library has taken. Unused while the
// name is empty.
struct Share {
  Text<120> name;
  std::uint64_t bytes = 0;
  std::uint64_t asleep = 0;  // Of those.
};

struct Sample {
  std::uint64_t live = 0;
  std::uint64_t held = 0;
};

inline constexpr std::chrono::seconds sampling_period(1);

struct Answer {
  std::array<char, 8> mark = neighbours::mark;
  Text<512> refusal;    // Empty if the question has been carried out.
  Text<256> file_name;  // Of the recording that it has started, without the directory.
  Text<16> backend;
  Text<112> identity;  // Of the device, as in Backend.
  Text<128> device_name;
  std::uint64_t index = 0;  // Of the device, in that process.
  std::uint64_t total = 0;
  std::uint64_t is_recording = 0;
  std::uint64_t age_ms = 0;  // The figures are older while a heap stays locked.
  Figures figures;
  Offer offer;
  std::array<Share, 32> tags{};  // The largest first, and so are the next two.
  std::array<Share, 16> libraries{};
  std::array<Share, 8> lines{};
  std::uint64_t samples = 0;         // How many there are.
  std::array<Sample, 60> history{};  // Oldest first.
};

}  // namespace snug::neighbours
