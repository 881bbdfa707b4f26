// What two processes say to share a buffer. The importer asks, and the exporter answers each
// question but `close` with one message. An importer that is gone has closed all that it opened.
#pragma once

#include "heap/heap.hpp"

namespace snug::sharing {

// Names an exporter's socket.
using Owner = std::array<std::uint64_t, 2>;

// The last byte is the protocol's version.
inline constexpr std::array<char, 8> ticket_mark{'s', 'n', 'u', 'g', 't', 'k', 't', 1};

struct Ticket {
  std::array<char, 8> mark = ticket_mark;
  Owner owner{};
  Address address = 0;
  Secret secret{};
};

// Few enough that neither side comes near its limit of open files.
inline constexpr std::size_t pages_per_answer = 32;

struct Question {
  enum class Verb : std::uint64_t { open, more_pages, close };  // NOLINT(performance-enum-size)

  Verb verb = Verb::open;
  HoldId hold = 0;  // From the answer to `open`.
  Address address = 0;
  Secret secret{};
};

// It comes with a file descriptor for each of its pages.
struct Answer {
  HoldId hold = 0;  // Zero for a refusal.
  std::uint64_t cause = 0;
  std::array<char, 256> reason{};
  std::uint64_t span = 0;  // Of all pages together.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::array<std::uint64_t, pages_per_answer> page_sizes{};
};

}  // namespace snug::sharing
