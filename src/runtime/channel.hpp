// Local sockets between processes of one user. Passing descriptors this way needs no right to trace
// the other process, and an abstract name leaves no file behind.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/descriptor.hpp"

namespace snug {

class Channel {
 public:
  static constexpr std::size_t most_descriptors = 32;  // In one message.

  enum class Refusal : std::uint8_t {
    nobody,
    other_user,
    backlog,  // Too many wait for the listener already.
  };

  // Empty, with the reason, unless a process of this user listens there.
  static std::optional<Channel> connect(std::string_view name, Refusal& refusal, bool wait);
  // Empty if the caller is another user's, or has gone.
  static std::optional<Channel> accept(const Descriptor& listener);

  // Both are false if the other side has gone. Unless it may `wait`, a send to a peer that does not
  // read counts as that too, and so does a message of another size.
  template <typename Message>
  [[nodiscard]] bool send(const Message& message, std::span<const Descriptor> pages = {},
                          bool wait = true) const {
    return send_bytes(std::as_bytes(std::span(&message, 1)), pages, wait);
  }

  template <typename Message>
  bool receive(Message& message, std::vector<Descriptor>& pages) const {
    return receive_bytes(std::as_writable_bytes(std::span(&message, 1)), pages) == sizeof(message);
  }
  // Returns the size of the whole message, which may be more than fits. Zero if the peer has gone.
  std::size_t receive_bytes(std::span<std::byte> bytes, std::vector<Descriptor>& pages) const;

  // As the kernel tells it. Zero if this process cannot see the other.
  [[nodiscard]] pid_t peer() const { return peer_; }
  [[nodiscard]] bool has_hung_up() const;
  [[nodiscard]] bool is_own() const { return socket_.is_own(); }
  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] bool is_same_user();
  [[nodiscard]] bool send_bytes(std::span<const std::byte> bytes, std::span<const Descriptor> pages,
                                bool wait) const;

  Descriptor socket_;
  pid_t peer_ = 0;
};

// Accepting from it never blocks.
Descriptor listen_as(std::string_view name);
// Wakes a thread that waits for callers there. An error goes to stderr.
void knock_at(std::string_view name);
// The names that anybody on this machine listens at, in this network namespace.
std::vector<std::string> listeners_starting_with(std::string_view prefix);

// 128 bits that nobody can guess.
std::array<std::uint64_t, 2> random_words();

}  // namespace snug
