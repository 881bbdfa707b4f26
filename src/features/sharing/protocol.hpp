// What two processes say to share a buffer. The importer asks, and the exporter answers each
// question but `close` with one message. An importer that is gone has closed all that it opened.
#pragma once

#include "heap/heap.hpp"
#include "runtime/channel.hpp"

namespace snug::sharing {

// Names an exporter's socket.
using Owner = std::array<std::uint64_t, 2>;

inline std::string socket_of(const Owner& owner) {
  return fmt::format("snugalloc-{:016x}{:016x}", owner[0], owner[1]);
}

inline Channel connect_to(const Owner& owner) {
  Channel::Refusal refusal{};
  if (auto channel = Channel::connect(socket_of(owner), refusal, /*wait=*/true))
    return std::move(*channel);
  if (refusal == Channel::Refusal::other_user)
    fail(Cause::invalid_argument, "it belongs to another user");
  fail(Cause::invalid_pointer,
       "its owner has ended, or is on another machine or in another network namespace");
}

// The last byte is the protocol's version.
inline constexpr std::array<char, 8> ticket_mark{'s', 'n', 'u', 'g', 't', 'k', 't', 2};

struct Ticket {
  std::array<char, 8> mark = ticket_mark;
  Owner owner{};
  Address address = 0;
  Secret secret{};
};

// Few enough that neither side comes near its limit of open files.
inline constexpr std::size_t pages_per_answer = Channel::most_descriptors;

// A `close` may come with a lease.
struct Question {
  enum class Verb : std::uint64_t { open, pages, close };  // NOLINT(performance-enum-size)

  Verb verb = Verb::open;
  HoldId hold = 0;  // From the answer to `open`.
  Address address = 0;
  Secret secret{};
  std::uint64_t first = 0;   // Of the buffer's pages, the first to list.
  std::uint64_t wanted = 0;  // A bit for each of those that the importer lacks.
};

struct SharedPage {
  Address address = 0;  // Where the owner's buffer shows it.
  std::uint64_t size = 0;
  std::uint64_t serial = 0;  // No other memory of the owner's ever has the same.

  bool operator==(const SharedPage&) const = default;
};

// It comes with a file descriptor for each page that was wanted.
struct Answer {
  HoldId hold = 0;  // Zero for a refusal.
  std::uint64_t cause = 0;
  std::array<char, 256> reason{};
  Span range;  // The owner's reserved addresses around the buffer.
  std::uint64_t size = 0;
  std::uint64_t page_count = 0;
  std::array<SharedPage, pages_per_answer> pages{};
};

}  // namespace snug::sharing
