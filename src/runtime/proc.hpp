// What /proc says of other processes. A text is any bytes, and is empty if it cannot be read.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace snug::proc {

std::string name_of(pid_t pid);
// With spaces between the arguments, and cut off after a few thousand bytes.
std::string command_of(pid_t pid);
// The effective user. Empty if there is no such process, or it has ended.
std::optional<uid_t> user_of(pid_t pid);
// By a signal or by a debugger.
bool is_stopped(pid_t pid);
bool has_nvidia_driver_open(pid_t pid);
// False in a container that numbers its processes itself.
bool has_the_hosts_pids();

}  // namespace snug::proc
