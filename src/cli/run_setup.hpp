// What `run` puts in the environment, by which it reaches a program and all its children.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/settings.hpp"

namespace snug::cli {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// `program` is the file that the first word names, or empty.
void reach_python(const Words& words, const fs::path& program, bool required);
void preload_hooks(const fs::path& program, bool all);
// Those of an outer `run` too.
void leave_out_hooks();
// Sets other libraries' variables, so that they use the heap, and use it safely.
void steer_libraries(const Settings& settings);

inline fs::path command_folder() {
  return fs::canonical("/proc/self/exe").parent_path();
}

// The command lies in the Python package, or in a build folder that holds one. Empty if neither.
inline fs::path find_package() {
  const fs::path top = command_folder().parent_path();
  for (const fs::path& folder : {top, top / "python/snugalloc"}) {
    if (fs::exists(folder / "_boot/sitecustomize.py")) return folder;
  }
  return {};
}

inline std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// On a list with colons, where an empty entry may stand for the working directory.
inline void put_first(const char* name, const std::string& entry) {
  const std::string rest = from_environment(name);
  setenv(name, (rest.empty() ? entry : entry + ":" + rest).c_str(), 1);
}

}  // namespace snug::cli
