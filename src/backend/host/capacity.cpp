#include "backend/host/capacity.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug::host {
namespace {

using Path = std::filesystem::path;

std::atomic<std::size_t> claimed_bytes = 0;

// The names in one version of control groups.
struct GroupFiles {
  const char* limit;
  const char* usage;
  std::array<const char*, 2> caches;  // In memory.stat.
};

constexpr GroupFiles version_1{
    "memory.limit_in_bytes", "memory.usage_in_bytes", {"total_inactive_file", "total_active_file"}};
constexpr GroupFiles version_2{"memory.max", "memory.current", {"inactive_file", "active_file"}};

// The number that the file starts with, or that follows `key` at the start of a line.
std::optional<std::size_t> number_in(const Path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) std::getline(file, word);
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The least that `figure` gives for a group of the process with a limit. A group's ancestors limit
// it too, and a container may see its own group at the top of the mount.
template <typename Figure>
std::size_t least_of_groups(const Path& root, const Figure& figure) {
  std::size_t least = unlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  // Lines are "0::/group" for version 2, and "4:memory:/group" for version 1.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    const GroupFiles& files = controllers.empty() ? version_2 : version_1;
    for (Path group = Path(line.substr(second + 1)).relative_path();; group = group.parent_path()) {
      const Path folder = root / "sys/fs/cgroup" / controllers / group;
      if (const auto limit = number_in(folder / files.limit)) {
        least = std::min(least, figure(*limit, folder, files));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

std::size_t claimable() {
  const auto ask = [](int name) { return static_cast<std::size_t>(std::max(sysconf(name), 0L)); };
  static const std::size_t total = usable_memory(ask(_SC_PHYS_PAGES) * ask(_SC_PAGESIZE), "/");
  return total;
}

}  // namespace

std::size_t usable_memory(std::size_t machine, const Path& root) {
  const auto limit_alone = [](std::size_t limit, const auto&... /*group*/) { return limit; };
  return std::min(machine > 0 ? machine : 10 * gib, least_of_groups(root, limit_alone));
}

std::size_t available_memory(const Path& root) {
  const auto left = [](std::size_t limit, const Path& folder, const GroupFiles& files) {
    std::size_t used = number_in(folder / files.usage).value_or(0);
    for (const char* cache : files.caches) {
      used = minus_or_zero(used, number_in(folder / "memory.stat", cache).value_or(0));
    }
    return minus_or_zero(limit, used);
  };
  const auto machine = number_in(root / "proc/meminfo", "MemAvailable:");
  return std::min(machine ? *machine * kib : unlimited, least_of_groups(root, left));
}

void claim(std::size_t size) {
  std::size_t before = claimed_bytes;
  do {
    if (size > claimable() - before) {
      fail(Cause::out_of_memory, "this process may use only {} of host memory",
           format_size(claimable()));
    }
  } while (!claimed_bytes.compare_exchange_weak(before, before + size));
}

void claim_spare(std::size_t size) {
  const std::size_t available = available_memory("/");
  if (const std::size_t left_alone = claimable() / 16; available < size + left_alone) {
    fail(Cause::out_of_memory, "the host has {} available, and {} of it is left to the program",
         format_size(available), format_size(std::min(available, left_alone)));
  }
  claim(size);
}

void unclaim(std::size_t size) {
  claimed_bytes -= size;
}

MemoryInfo unclaimed() {
  return {.free = claimable() - claimed_bytes, .total = claimable()};
}

}  // namespace snug::host
