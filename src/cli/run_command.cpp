#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "backend/registry.hpp"
#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/run_setup.hpp"
#include "features/recording/file.hpp"
#include "features/recording/paths.hpp"

namespace snug::cli {
namespace {

// Without opening the backend, whose driver a child could not inherit.
Settings checked_settings() {
  Settings settings = settings_from_environment();
  try {
    check_backend_name(settings.backend);
  } catch (const Failure& failure) {
    fail(failure.cause(), "SNUGALLOC_CONF: {}", failure.what());
  }
  return settings;
}

void add_setting(const std::string& setting) {
  const std::string others = from_environment("SNUGALLOC_CONF");
  setenv("SNUGALLOC_CONF", (others + (others.empty() ? "" : ",") + setting).c_str(), 1);
}

// A limit that the settings give stands.
void turn_on_spilling(const Settings& settings) {
  if (settings.backend != "auto" && settings.backend != "cuda" && settings.backend != "sim") {
    fail(Cause::unsupported, "--spill needs the cuda backend, and SNUGALLOC_CONF chooses {}",
         settings.backend);
  }
  if (settings.strategy != StrategyName::automatic && settings.strategy != StrategyName::paged) {
    fail(Cause::unsupported, "--spill needs the paged strategy, and SNUGALLOC_CONF chooses {}",
         name_of(settings.strategy));
  }
  if (!settings.spill) add_setting("spill:auto");
}

// The setting reaches every process of the run. None of them replaces a recording, so the last
// run's has to go now.
void prepare_recording(const std::string& file, bool will_run) {
  const std::string pattern = recording::absolute_pattern(file);
  if (trimmed(pattern) != pattern) {
    fail(Cause::invalid_argument, "cannot record to '{}': the name ends in white space", file);
  }
  const std::string path = recording::path_of(pattern);
  recording::check_path(path);
  if (will_run) recording::remove_earlier(path);
  add_setting("record:" + pattern);
}

// As execvp would. Empty if there is none.
fs::path find_program(const std::string& program) {
  const auto runs = [](const fs::path& file) { return access(file.c_str(), X_OK) == 0; };
  if (program.find('/') != std::string::npos) return runs(program) ? program : "";
  std::istringstream folders(std::getenv("PATH") != nullptr ? from_environment("PATH")
                                                            : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path file = fs::path(folder) / program; runs(file)) return file;
  }
  return {};
}

}  // namespace

void run_program(char** command, const RunOptions& options) {
  Words words;
  for (char** word = command; *word != nullptr; ++word) words.emplace_back(*word);
  if (words.empty()) {
    fail(Cause::invalid_argument, "'run' needs a command, as in: snugalloc run -- python train.py");
  }
  if ((options.all || options.spill) && options.no_preload) {
    fail(Cause::invalid_argument, "{} needs the driver hooks, which --no-preload leaves out",
         options.all ? "--all" : "--spill");
  }
  const Settings settings = checked_settings();
  if (options.spill) turn_on_spilling(settings);
  const fs::path program = find_program(words[0]);
  reach_python(words, program, /*required=*/options.no_preload);
  if (options.no_preload) {
    leave_out_hooks();
  } else {
    preload_hooks(program, options.all || options.spill);
    steer_libraries(settings);
  }
  if (options.record) prepare_recording(*options.record, !program.empty());
  if (options.stacks) add_setting("stacks:on");
  if (options.summary) setenv("SNUGALLOC_SUMMARY", "1", 1);
  setenv(neighbours_by_default, "1", 1);
  execvp(command[0], command);
  const char* reason = std::strerror(errno);
  fail(Cause::invalid_argument, "cannot run '{}': {}{}", words[0], reason,
       words[0].ends_with(".py") ? "; to run a script, put 'python' before it" : "");
}

}  // namespace snug::cli
