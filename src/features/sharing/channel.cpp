#include "features/sharing/channel.hpp"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace snug::sharing {
namespace {

template <typename Call>
auto uninterrupted(const Call& call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

struct SocketName {
  explicit SocketName(const Owner& owner) {
    const std::string text = fmt::format("snugalloc-{:016x}{:016x}", owner[0], owner[1]);
    text.copy(&name.sun_path[1], text.size());  // After a null byte, which makes it abstract.
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + text.size());
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = 0;
};

Descriptor new_socket(int flags) {
  return {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "socket"};
}

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(pages_per_answer * sizeof(int))> bytes{};
};

}  // namespace

std::array<std::uint64_t, 2> random_words() {
  std::array<std::uint64_t, 2> words{};
  if (uninterrupted([&] { return getrandom(words.data(), sizeof(words), 0); }) < 0) {
    fail_with_errno("getrandom");
  }
  return words;
}

Descriptor listen_as(const Owner& owner) {
  Descriptor listener = new_socket(SOCK_NONBLOCK);
  const SocketName name(owner);
  if (bind(listener.get(), name.get(), name.size) != 0) fail_with_errno("bind");
  if (::listen(listener.get(), SOMAXCONN) != 0) fail_with_errno("listen");
  return listener;
}

Channel Channel::connect(const Owner& owner) {
  Channel channel(new_socket(0));
  const SocketName name(owner);
  if (uninterrupted([&] { return ::connect(channel.descriptor(), name.get(), name.size); }) != 0) {
    if (errno != ECONNREFUSED) fail_with_errno("connect");
    fail(Cause::invalid_pointer,
         "its owner has ended, or is on another machine or in another network namespace");
  }
  if (!channel.is_same_user()) fail(Cause::invalid_argument, "it belongs to another user");
  return channel;
}

std::optional<Channel> Channel::accept(const Descriptor& listener) {
  const int accepted = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
  if (accepted < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)) return {};
  Channel channel({accepted, "accept"});
  if (!channel.is_same_user()) return {};
  return channel;
}

bool Channel::is_same_user() const {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail_with_errno("getsockopt");
  }
  return peer.uid == geteuid();
}

bool Channel::send_bytes(std::span<const std::byte> bytes, std::span<const Descriptor> pages,
                         bool wait) const {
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

bool Channel::receive_bytes(std::span<std::byte> bytes, std::vector<Descriptor>& pages) const {
  pages.clear();
  pages.reserve(pages_per_answer);
  iovec body{bytes.data(), bytes.size()};
  Control control;
  msghdr message{.msg_iov = &body,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t size =
      uninterrupted([&] { return recvmsg(descriptor(), &message, MSG_CMSG_CLOEXEC); });
  if (size < 0 && errno != ECONNRESET) fail_with_errno("recvmsg");
  if (size <= 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    std::array<int, pages_per_answer> numbers{};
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
  return static_cast<std::size_t>(size) == bytes.size() && (message.msg_flags & MSG_TRUNC) == 0;
}

}  // namespace snug::sharing
