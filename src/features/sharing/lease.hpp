// An importer keeps pages mapped for a while after it has closed their buffers. For that long it
// holds one end of a socket pair, and the owner the other. The owner recalls the pages by shutting
// its end down, and the importer says that they are gone by closing its own.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

#include "base/error.hpp"
#include "runtime/descriptor.hpp"

namespace snug::sharing {

inline constexpr std::chrono::milliseconds lingering(1000);
inline constexpr std::chrono::milliseconds recall_check(5);  // How often the importer looks.
inline constexpr std::chrono::milliseconds recall_deadline(500);

class Lease {
 public:
  explicit Lease(Descriptor end) : end_(std::move(end)) {}

  // With the other end, to send to the owner.
  static std::pair<Lease, Descriptor> make() {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    Descriptor ours;
    undo_on_failure([&] { ours = {ends[0], "socketpair"}; }, [&] { close(ends[1]); });
    return {Lease(std::move(ours)), Descriptor(ends[1], "socketpair")};
  }

  void recall() const {
    if (end_.is_own()) shutdown(end_.get(), SHUT_WR);
  }

  // Whether the other side has recalled or closed it, or does within `patience`.
  [[nodiscard]] bool has_ended(std::chrono::milliseconds patience = {}) const {
    pollfd watched{end_.get(), POLLIN};
    return !end_.is_own() || poll(&watched, 1, static_cast<int>(patience.count())) > 0;
  }

 private:
  Descriptor end_;
};

}  // namespace snug::sharing
