#include "hooks/preload/loader.hpp"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace snug::hooks {
namespace {

using Path = std::array<char, PATH_MAX>;

enum class State : std::uint8_t { unknown, ready, refused };

std::atomic<State> state = State::unknown;
Path library_path{};

// At load time, since the loader's path may be relative to a working directory that changes. A
// constructor of another library may call a hook even sooner.
[[gnu::constructor]] void find_library() {
  Dl_info self{};
  Path own{};
  if (library_path[0] != 0 || dladdr(&library_path, &self) == 0 ||
      realpath(self.dli_fname, own.data()) == nullptr) {
    return;
  }
  const auto folder = static_cast<int>(std::strrchr(own.data(), '/') - own.data());
  std::snprintf(library_path.data(), library_path.size(), "%.*s/libsnugalloc.so.0", folder,
                own.data());
}

bool gets_lookups() {
  const auto first = reinterpret_cast<Dlsym>(next_dlsym()(RTLD_DEFAULT, "dlsym"));
  return first(RTLD_DEFAULT, probe_name) == &snug_hooks_table;
}

// A program that looks up all its entry points has then never reached a stub, and is still to be
// told.
[[gnu::destructor]] void tell_if_passed_by() {
  if (state == State::unknown && !gets_lookups() && loaded_driver(Api::cuda) != nullptr)
    hooks_are_ready();
}

// Null if there is none.
const char* obstacle() {
  if (!gets_lookups()) {
    return "another library replaces dlsym, and does not pass the calls on";
  }
  if (snug_hooks_table.hook_for != nullptr) return nullptr;
  find_library();
  if (dlopen(library_path.data(), RTLD_NOW | RTLD_LOCAL) == nullptr) return dlerror();
  if (snug_hooks_table.hook_for != nullptr) return nullptr;
  return "libsnugalloc.so.0 is from another release; install both together";
}

// Its name carries the release, and in some wheels a hash too.
void* loaded_hip() {
  Path found{};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* path) {
        if (!std::string_view(basename(library->dlpi_name)).starts_with("libamdhip64")) return 0;
        return std::snprintf(static_cast<char*>(path), sizeof(Path), "%s", library->dlpi_name);
      },
      found.data());
  return found[0] != 0 ? dlopen(found.data(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

}  // namespace

Dlsym next_dlsym() {
  static std::atomic<Dlsym> next = nullptr;
  if (const Dlsym known = next) return known;
  // It moved into libc in 2.34. Before that, its version is the first of each architecture.
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    const auto own = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", version));
    if (own != nullptr) return next = reinterpret_cast<Dlsym>(own(RTLD_NEXT, "dlsym"));
  }
  std::fputs("snugalloc: the hook library needs the GNU C library\n", stderr);
  std::abort();
}

void* loaded_driver(Api api) {
  static std::array<std::atomic<void*>, 2> drivers{};
  std::atomic<void*>& driver = drivers[static_cast<std::size_t>(api)];
  if (driver != nullptr) return driver;
  void* found = api == Api::hip ? loaded_hip() : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (found == nullptr) return nullptr;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (api_of(static_cast<Entry>(i)) != api) continue;
    snug_hooks_table.real[i] = next_dlsym()(found, names[i].data());
  }
  return driver = found;
}

void* linked_function(Entry entry, const void* caller) {
  const char* name = names[index_of(entry)].data();
  if (void* next = next_dlsym()(RTLD_NEXT, name)) return next;
  Dl_info library{};
  if (dladdr(caller, &library) == 0) return nullptr;
  void* scope = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return scope != nullptr ? next_dlsym()(scope, name) : nullptr;
}

bool hooks_are_ready() {
  if (State before = state; before == State::unknown) {
    const char* reason = obstacle();
    const State found = reason == nullptr ? State::ready : State::refused;
    if (state.compare_exchange_strong(before, found) && reason != nullptr) {
      std::fprintf(stderr, "snugalloc: the driver hooks are off in this process: %s\n", reason);
    }
  }
  return state == State::ready;
}

}  // namespace snug::hooks
