// Python imports `sitecustomize` as it starts. Putting the package's own first on PYTHONPATH
// reaches the program and all its children, with no change to any of them.
#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>

#include "base/error.hpp"
#include "cli/run_setup.hpp"

namespace snug::cli {
namespace {

// Empty without the package.
std::string find_boot_folder() {
  const fs::path package = find_package();
  if (package.empty()) return "";
  const fs::path folder = package / "_boot";
  if (folder.string().find(':') != std::string::npos) {
    fail(Cause::unsupported, "PYTHONPATH cannot hold {}; move the package to a path with no ':'",
         folder.string());
  }
  return folder;
}

bool is_python(const std::string& word) {
  const std::string name = fs::path(word).filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.dt", 6) == std::string::npos;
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

}  // namespace

void reach_python(const Words& words, const fs::path& program, bool required) {
  const Words interpreter = interpreter_of(program);
  if (const std::string folder = find_boot_folder(); !folder.empty()) {
    refuse_isolated_python(words, "in the command");
    refuse_isolated_python(interpreter, "in the first line of " + words[0]);
    put_first("PYTHONPATH", folder);
    return;
  }
  const std::string lack = fmt::format(
      "the Python package, and there is none in {}; install it with 'pip install .' and use the "
      "snugalloc command that comes with it",
      command_folder().parent_path().string());
  if (required) fail(Cause::unavailable, "'run --no-preload' needs {}", lack);
  if (std::ranges::any_of(words, is_python) || std::ranges::any_of(interpreter, is_python)) {
    fmt::print(stderr, "snugalloc: PyTorch, CuPy and Numba keep their own caches: they need {}\n",
               lack);
  }
}

}  // namespace snug::cli
