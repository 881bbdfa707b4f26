#include "runtime/channel.hpp"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/uncancellable.hpp"

namespace snug {
namespace {

template <typename Call>
auto uninterrupted(const Call& call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

struct SocketName {
  explicit SocketName(std::string_view text) {
    // After a null byte, which makes it abstract.
    const std::size_t length = text.copy(&name.sun_path[1], sizeof(name.sun_path) - 1);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = 0;
};

Descriptor new_socket(int flags) {
  return {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "socket"};
}

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(Channel::most_descriptors * sizeof(int))> bytes{};
};

}  // namespace

std::array<std::uint64_t, 2> random_words() {
  std::array<std::uint64_t, 2> words{};
  if (uninterrupted([&] { return getrandom(words.data(), sizeof(words), 0); }) < 0) {
    fail_with_errno("getrandom");
  }
  return words;
}

Descriptor listen_as(std::string_view name) {
  Descriptor listener = new_socket(SOCK_NONBLOCK);
  const SocketName at(name);
  if (bind(listener.get(), at.get(), at.size) != 0) fail_with_errno("bind");
  if (::listen(listener.get(), SOMAXCONN) != 0) fail_with_errno("listen");
  return listener;
}

void knock_at(std::string_view name) {
  Channel::Refusal refusal{};
  report_on_failure([&] { Channel::connect(name, refusal, /*wait=*/false); });
}

// A line for each socket, whose last word is its name. An abstract one starts with "@".
std::vector<std::string> listeners_starting_with(std::string_view prefix) {
  const Uncancellable uncancellable;
  std::ifstream sockets("/proc/self/net/unix");
  if (!sockets) fail_with_errno("reading /proc/self/net/unix");
  const std::string start = fmt::format(" @{}", prefix);
  std::vector<std::string> names;
  for (std::string line; std::getline(sockets, line);) {
    const std::size_t found = line.find(start);
    if (found != std::string::npos && line.size() - found <= sizeof(sockaddr_un::sun_path))
      names.push_back(line.substr(found + 2));
  }
  // A connection that a listener has accepted has its name too.
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

std::optional<Channel> Channel::connect(std::string_view name, Refusal& refusal, bool wait) {
  Channel channel(new_socket(wait ? 0 : SOCK_NONBLOCK));
  const SocketName to(name);
  if (uninterrupted([&] { return ::connect(channel.descriptor(), to.get(), to.size); }) == 0) {
    if (channel.is_same_user()) return channel;
    refusal = Refusal::other_user;
  } else if (errno == ECONNREFUSED || errno == EPROTOTYPE || errno == EAGAIN) {
    refusal = errno == EAGAIN ? Refusal::backlog : Refusal::nobody;
  } else {
    fail_with_errno("connect");
  }
  return {};
}

std::optional<Channel> Channel::accept(const Descriptor& listener) {
  const int accepted = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
  if (accepted < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)) return {};
  Channel channel({accepted, "accept"});
  if (!channel.is_same_user()) return {};
  return channel;
}

bool Channel::is_same_user() {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail_with_errno("getsockopt");
  }
  peer_ = peer.pid;
  return peer.uid == geteuid();
}

bool Channel::has_hung_up() const {
  if (!is_own()) return true;
  pollfd watched{descriptor(), 0};
  if (uninterrupted([&] { return poll(&watched, 1, 0); }) < 0) fail_with_errno("poll");
  return (watched.revents & POLLHUP) != 0;
}

bool Channel::send_bytes(std::span<const std::byte> bytes, std::span<const Descriptor> pages,
                         bool wait) const {
  if (!is_own()) return false;
  iovec body{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1};
  Control control;
  if (!pages.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(pages.size() * sizeof(int));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(pages.size() * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    for (std::size_t i = 0; i < pages.size(); ++i) {
      const int number = pages[i].get();
      std::memcpy(CMSG_DATA(header) + (i * sizeof(int)), &number, sizeof(int));
    }
  }
  const int flags = MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT);
  if (uninterrupted([&] { return sendmsg(descriptor(), &message, flags); }) >= 0) return true;
  if (errno != EPIPE && errno != ECONNRESET && errno != EAGAIN) fail_with_errno("sendmsg");
  return false;
}

std::size_t Channel::receive_bytes(std::span<std::byte> bytes,
                                   std::vector<Descriptor>& pages) const {
  pages.clear();
  if (!is_own()) return 0;
  pages.reserve(most_descriptors);
  iovec body{bytes.data(), bytes.size()};
  Control control;
  msghdr message{.msg_iov = &body,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t size =
      uninterrupted([&] { return recvmsg(descriptor(), &message, MSG_CMSG_CLOEXEC | MSG_TRUNC); });
  if (size < 0 && errno != ECONNRESET) fail_with_errno("recvmsg");
  if (size < 0) return 0;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    std::array<int, most_descriptors> numbers{};
    const std::size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    std::memcpy(numbers.data(), CMSG_DATA(header), count * sizeof(int));
    std::size_t taken = 0;
    undo_on_failure(
        [&] {
          while (taken < count) pages.emplace_back(numbers.at(taken++), "recvmsg");
        },
        [&] {
          while (taken < count) close(numbers.at(taken++));
        });
  }
  // Descriptors that did not fit under the limit of open files are missing; the caller counts them.
  return static_cast<std::size_t>(size);
}

}  // namespace snug
