// Python imports `sitecustomize` as it starts. Putting the package's own first on PYTHONPATH
// reaches the program and all its children, with no change to any of them.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "backend/registry.hpp"
#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "features/recording/file.hpp"
#include "features/recording/paths.hpp"

namespace snug::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Without opening the backend, whose driver a child could not inherit.
void check_settings() {
  const Settings settings = settings_from_environment();
  try {
    check_backend_name(settings.backend);
  } catch (const Failure& failure) {
    fail(failure.cause(), "SNUGALLOC_CONF: {}", failure.what());
  }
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
  const std::string others = from_environment("SNUGALLOC_CONF");
  const std::string all = fmt::format("{}{}record:{}", others, others.empty() ? "" : ",", pattern);
  setenv("SNUGALLOC_CONF", all.c_str(), 1);
}

// The command lies in the package, or in a build folder that holds one.
std::string find_boot_folder() {
  const fs::path top = fs::canonical("/proc/self/exe").parent_path().parent_path();
  for (const fs::path& folder : {top / "_boot", top / "python/snugalloc/_boot"}) {
    if (!fs::exists(folder / "sitecustomize.py")) continue;
    if (folder.string().find(':') != std::string::npos) {
      fail(Cause::unsupported, "PYTHONPATH cannot hold {}; move the package to a path with no ':'",
           folder.string());
    }
    return folder;
  }
  fail(Cause::unavailable,
       "'run' needs the Python package, and there is none in {}; install it with 'pip install .' "
       "and use the snugalloc command that comes with it",
       top.string());
}

bool is_python(const std::string& word) {
  const std::string name = fs::path(word).filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.dt", 6) == std::string::npos;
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

// The words after the "#!" of a script. None for anything else.
Words interpreter_of(const fs::path& file) {
  if (std::error_code error; !fs::is_regular_file(file, error)) return {};
  std::ifstream script(file);
  std::string line;
  if (script.get() != '#' || script.get() != '!' || !std::getline(script, line)) return {};
  std::istringstream words(line);
  return {std::istream_iterator<std::string>(words), {}};
}

// These options would leave the program on its own allocator, and nothing would say so.
void refuse_isolated_python(const Words& words, const std::string& where) {
  if (words.empty()) return;
  auto word = words.begin();
  if (fs::path(*word).filename() == "env") word = std::ranges::find_if(words, is_python);
  if (word == words.end() || !is_python(*word)) return;

  for (++word; word != words.end() && word->size() > 1 && word->front() == '-'; ++word) {
    if (*word == "--") return;
    const bool is_long = word->starts_with("--");
    const std::size_t at = is_long ? std::string::npos : word->find_first_of("IEScmWX");
    const char letter = at == std::string::npos ? '\0' : (*word)[at];
    if (letter == 'c' || letter == 'm') return;
    if (letter == 'I' || letter == 'E' || letter == 'S') {
      fail(Cause::invalid_argument,
           "the option -{} {} makes Python skip {}, by which 'run' loads snugalloc; leave it out, "
           "or call snugalloc.install() in the program",
           letter, where, letter == 'S' ? "its site module" : "PYTHONPATH");
    }
    const bool value_follows = at == word->size() - 1 || *word == "--check-hash-based-pycs";
    if (value_follows && ++word == words.end()) return;
  }
}

void put_first_on_python_path(const std::string& folder) {
  const std::string rest = from_environment("PYTHONPATH");
  // An empty entry would stand for the working directory.
  setenv("PYTHONPATH", (rest.empty() ? folder : folder + ":" + rest).c_str(), 1);
}

}  // namespace

void run_program(char** command, bool summary, const std::optional<std::string>& record) {
  Words words;
  for (char** word = command; *word != nullptr; ++word) words.emplace_back(*word);
  if (words.empty()) {
    fail(Cause::invalid_argument, "'run' needs a command, as in: snugalloc run -- python train.py");
  }
  check_settings();
  refuse_isolated_python(words, "in the command");
  const fs::path program = find_program(words[0]);
  refuse_isolated_python(interpreter_of(program), "in the first line of " + words[0]);

  put_first_on_python_path(find_boot_folder());
  if (record) prepare_recording(*record, !program.empty());
  if (summary) setenv("SNUGALLOC_SUMMARY", "1", 1);
  execvp(command[0], command);
  const char* reason = std::strerror(errno);
  fail(Cause::invalid_argument, "cannot run '{}': {}{}", words[0], reason,
       words[0].ends_with(".py") ? "; to run a script, put 'python' before it" : "");
}

}  // namespace snug::cli
