#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.hpp"
#include "cli/run_setup.hpp"

namespace snug::cli {
namespace {

constexpr const char* hook_library = "libsnugalloc_hooks.so";

// In an installed tree, or in the package or a build folder.
fs::path find_hook_library() {
  for (const char* folder : {SNUG_INSTALLED_LIBRARIES, "../lib"}) {
    const fs::path file = command_folder() / folder / hook_library;
    if (fs::exists(file)) return fs::canonical(file);
  }
  fail(Cause::unavailable,
       "'run' needs {} in {}; install snugalloc again, with 'pip install .' or 'cmake --install'",
       hook_library, (command_folder().parent_path() / "lib").string());
}

Words split(const std::string& text, const char* separators) {
  Words words;
  for (std::size_t end = 0, start = 0;
       (start = text.find_first_not_of(separators, end)) != std::string::npos;) {
    end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

Words other_preloads() {
  Words libraries = split(from_environment("LD_PRELOAD"), ": ");
  std::erase_if(libraries, [](const fs::path& each) { return each.filename() == hook_library; });
  return libraries;
}

void set_preloads(const Words& libraries) {
  if (libraries.empty()) {
    unsetenv("LD_PRELOAD");
  } else {
    setenv("LD_PRELOAD", fmt::format("{}", fmt::join(libraries, ":")).c_str(), 1);
  }
}

bool gains_privileges(const fs::path& program) {
  struct stat file{};
  if (stat(program.c_str(), &file) != 0) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0);
}

}  // namespace

// Last, so that the user's own preloads see the program's calls first.
void preload_hooks(const fs::path& program, bool all) {
  const fs::path library = find_hook_library();
  Words libraries = other_preloads();
  if (library.string().find_first_of(":;") != std::string::npos) {
    fail(Cause::unsupported,
         "LD_PRELOAD cannot hold {}; move snugalloc to a path with no ':' or ';'",
         library.string());
  }
  // A space would end the name. The search path may have one.
  const bool spaced = library.string().find(' ') != std::string::npos;
  if (spaced) put_first("LD_LIBRARY_PATH", library.parent_path());
  libraries.emplace_back(spaced ? hook_library : library.c_str());
  set_preloads(libraries);
  // AddressSanitizer refuses to start behind a preloaded library.
  put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (all) setenv("SNUGALLOC_HOOKS", "all", 1);
  if (gains_privileges(program)) {
    fmt::print(stderr,
               "snugalloc: the driver hooks are off: {} gains privileges, so Linux preloads "
               "nothing into it\n",
               program.string());
  }
}

void leave_out_hooks() {
  if (from_environment("LD_PRELOAD").find(hook_library) != std::string::npos)
    set_preloads(other_preloads());
}

}  // namespace snug::cli
