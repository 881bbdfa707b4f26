#pragma once

#include <optional>
#include <string>

namespace snug::cli {

inline constexpr int exit_done = 0;
inline constexpr int exit_out_of_memory = 1;
inline constexpr int exit_check_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_not_checked = 3;

struct TraceOptions {
  std::string file;
  std::optional<std::string> device;
};

struct ReplayOptions {
  std::optional<std::string> backend;
  std::optional<std::string> strategy;
  std::optional<std::string> capacity;
  std::optional<std::string> spill;
};

struct TopOptions {
  std::string interval = "1s";
  bool json = false;
  bool prometheus = false;
};

struct CheckOptions {
  std::optional<std::string> backend;
  std::optional<int> device;
};

// Each returns the exit status, or throws.
int run_replay(const TraceOptions& source, const ReplayOptions& options, bool json);
int run_fit(const TraceOptions& source, const std::optional<std::string>& strategy, bool json);
int run_report(const TraceOptions& source, const std::string& output);
int run_info(bool json);
int run_check(const CheckOptions& options, bool json);
int run_top(const TopOptions& options);
int run_trim(int pid);
int run_start_recording(int pid, const std::string& file);
int run_stop_recording(int pid);

struct RunOptions {
  bool summary = false;
  bool all = false;
  bool spill = false;
  bool stacks = false;
  bool no_preload = false;
  std::optional<std::string> record;
};

// Replaces this process with `command`, a list that ends in null, or throws.
[[noreturn]] void run_program(char** command, const RunOptions& options);

}  // namespace snug::cli
