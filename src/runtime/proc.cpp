#include "runtime/proc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/uncancellable.hpp"

namespace snug::proc {
namespace {

std::string start_of(pid_t pid, std::string_view file) {
  const Uncancellable uncancellable;
  std::string text(4096, '\0');
  std::ifstream stream(fmt::format("/proc/{}/{}", pid, file));
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(static_cast<std::size_t>(stream.gcount()));
  return text;
}

// The words after a key. The kernel escapes line ends in the name that comes first.
std::istringstream status_of(pid_t pid, std::string_view key) {
  const std::string status = start_of(pid, "status");
  const std::string start = fmt::format("\n{}:", key);
  const std::size_t found = status.find(start);
  return std::istringstream(found == std::string::npos ? "" : status.substr(found + start.size()));
}

char state_of(pid_t pid) {
  char state = 0;
  status_of(pid, "State") >> state;
  return state;
}

}  // namespace

std::string name_of(pid_t pid) {
  std::string name = start_of(pid, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string command_of(pid_t pid) {
  std::string command = start_of(pid, "cmdline");
  command.erase(command.find_last_not_of('\0') + 1);
  std::ranges::replace(command, '\0', ' ');
  return command;
}

std::optional<uid_t> user_of(pid_t pid) {
  uid_t real = 0;
  uid_t effective = 0;
  if (state_of(pid) == 'Z' || !(status_of(pid, "Uid") >> real >> effective)) return {};
  return effective;
}

bool is_stopped(pid_t pid) {
  const char state = state_of(pid);
  return state == 'T' || state == 't';
}

bool has_nvidia_driver_open(pid_t pid) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::directory_iterator file(fmt::format("/proc/{}/fd", pid), error);
       file != fs::directory_iterator(); file.increment(error)) {
    if (fs::read_symlink(*file, error).filename() == "nvidiactl") return true;
  }
  return false;
}

// The kernel gives its first namespace a fixed number.
bool has_the_hosts_pids() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/ns/pid", error) == "pid:[4026531836]";
}

}  // namespace snug::proc
