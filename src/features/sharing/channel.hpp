// Local sockets between processes of one user. Passing descriptors this way needs no right to trace
// the other process, and an abstract name leaves no file behind.
#pragma once

#include <span>

#include "features/sharing/protocol.hpp"
#include "runtime/descriptor.hpp"

namespace snug::sharing {

class Channel {
 public:
  // Fails if the owner has ended, or is another user's.
  static Channel connect(const Owner& owner);
  // Empty if the caller is another user's, or has gone.
  static std::optional<Channel> accept(const Descriptor& listener);

  // Both are false if the other side has gone. Unless it may `wait`, a send to a peer that does not
  // read counts as that too.
  template <typename Message>
  [[nodiscard]] bool send(const Message& message, std::span<const Descriptor> pages = {},
                          bool wait = true) const {
    return send_bytes(std::as_bytes(std::span(&message, 1)), pages, wait);
  }

  template <typename Message>
  bool receive(Message& message, std::vector<Descriptor>& pages) const {
    return receive_bytes(std::as_writable_bytes(std::span(&message, 1)), pages);
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] bool is_same_user() const;
  [[nodiscard]] bool send_bytes(std::span<const std::byte> bytes, std::span<const Descriptor> pages,
                                bool wait) const;
  bool receive_bytes(std::span<std::byte> bytes, std::vector<Descriptor>& pages) const;

  Descriptor socket_;
};

Descriptor listen_as(const Owner& owner);

// 128 bits that nobody can guess.
std::array<std::uint64_t, 2> random_words();

}  // namespace snug::sharing
