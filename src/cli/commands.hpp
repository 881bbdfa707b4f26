#pragma once

#include <optional>
#include <string>

namespace snug::cli {

inline constexpr int exit_done = 0;
inline constexpr int exit_out_of_memory = 1;
inline constexpr int exit_bad_input = 2;

struct ReplayOptions {
  std::string file;
  std::optional<std::string> backend;
  std::optional<std::string> strategy;
  std::optional<std::string> capacity;
  int device = 0;
  bool json = false;
};

// Each returns the exit status, or throws.
int run_replay(const ReplayOptions& options);
int run_info(bool json);

// Replaces this process with `command`, a list that ends in null, or throws.
[[noreturn]] void run_program(char** command, bool summary);

}  // namespace snug::cli
