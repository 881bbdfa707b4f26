// Sockets without the checks of Channel, for processes that break the protocol.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "runtime/channel.hpp"

namespace snug::wire {

template <typename Message>
std::string bytes_of(const Message& message) {
  return {reinterpret_cast<const char*>(&message), sizeof(message)};
}

inline std::string noise(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

inline Descriptor connect(std::string_view name) {
  Descriptor own(socket(AF_UNIX, SOCK_SEQPACKET, 0), "socket");
  sockaddr_un to{.sun_family = AF_UNIX};
  const std::size_t size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(&to.sun_path[1], sizeof(to.sun_path) - 1);
  if (::connect(own.get(), reinterpret_cast<sockaddr*>(&to), static_cast<socklen_t>(size)) != 0)
    fail_with_errno("connect");
  return own;
}

// With so many descriptors attached. The other side may have gone.
inline void send(const Descriptor& to, std::string bytes, std::size_t attached = 0) {
  const Descriptor file(open("/dev/null", O_RDONLY), "open");
  const std::vector<int> numbers(attached, file.get());
  std::vector<char> control(CMSG_SPACE(attached * sizeof(int)));
  iovec body{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1};
  if (attached > 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    auto* header = reinterpret_cast<cmsghdr*>(control.data());
    *header = {CMSG_LEN(attached * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), numbers.data(), attached * sizeof(int));
  }
  if (sendmsg(to.get(), &message, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET)
    fail_with_errno("sendmsg");
}

// Empty if the other side has gone.
inline std::string receive(const Descriptor& from) {
  std::string bytes(std::size_t{1} << 16, '\0');
  const ssize_t size = recv(from.get(), bytes.data(), bytes.size(), 0);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return bytes;
}

}  // namespace snug::wire
