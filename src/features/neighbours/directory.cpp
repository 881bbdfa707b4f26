#include "features/neighbours/directory.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/error.hpp"
#include "runtime/channel.hpp"

namespace snug::neighbours {
namespace {

// FNV-1a. Every release has to agree on it, which std::hash does not promise.
std::uint64_t digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

// The variable is read once, since the program's threads may be changing the environment.
std::string common_start() {
  static const std::uint64_t neighbourhood = [] {
    const char* name = std::getenv("SNUGALLOC_NEIGHBOURHOOD");
    return digest(name != nullptr ? name : "");
  }();
  return fmt::format("snugalloc/{}/{:016x}/", geteuid(), neighbourhood);
}

std::string start_for(std::string_view identity) {
  return fmt::format("{}{:016x}/", common_start(), digest(identity));
}

}  // namespace

std::string new_socket_for(std::string_view identity) {
  return fmt::format("{}{:016x}", start_for(identity), random_words()[0]);
}

bool is_socket_for(std::string_view socket, std::string_view identity) {
  return socket.starts_with(start_for(identity));
}

std::vector<std::string> all_sockets() {
  return listeners_starting_with(common_start());
}

std::vector<std::string> sockets_for(std::string_view identity) {
  return listeners_starting_with(start_for(identity));
}

}  // namespace snug::neighbours
