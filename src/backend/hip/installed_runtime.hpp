// Finds HIP's runtime for the modules that are linked to none. It needs no vendor header.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.hpp"

namespace snug::hip {

// PyTorch brings its own copy, whose name may carry a hash. Empty if none is loaded.
inline std::string loaded_runtime() {
  const char* found = "";
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
        if (!std::string_view(basename(library->dlpi_name)).starts_with("libamdhip64")) return 0;
        *static_cast<const char**>(result) = library->dlpi_name;
        return 1;
      },
      static_cast<void*>(&found));
  return found;
}

// The runtime that the process has loaded, or else the system's. Its functions become visible to
// every library.
inline void* open_runtime() {
  constexpr int flags = RTLD_LAZY | RTLD_GLOBAL;
  if (const std::string loaded = loaded_runtime(); !loaded.empty()) {
    if (void* runtime = dlopen(loaded.c_str(), flags | RTLD_NOLOAD)) return runtime;
    fail(Cause::unavailable, "no hip runtime: cannot open {} again", loaded);
  }
  const char* root = std::getenv("ROCM_PATH");  // NOLINT(concurrency-mt-unsafe)
  const std::filesystem::path folder =
      std::filesystem::path(root != nullptr && *root != 0 ? root : "/opt/rocm") / "lib";
  for (const std::filesystem::path& place : {folder, std::filesystem::path()}) {
    for (const char* name : {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"}) {
      if (void* runtime = dlopen((place / name).c_str(), flags)) return runtime;
    }
  }
  fail(Cause::unavailable,
       "no hip runtime: libamdhip64 is not loaded, and loads neither from {} nor from the "
       "system's folders; ROCM_PATH names the SDK",
       folder.string());
}

inline int major_version_of(void* runtime) {
  const auto ask = reinterpret_cast<int (*)(int*)>(dlsym(runtime, "hipRuntimeGetVersion"));
  int version = 0;
  if (const int error = ask != nullptr ? ask(&version) : -1; error != 0)
    fail(Cause::unavailable, "no hip runtime: hipRuntimeGetVersion failed ({})", error);
  return version / 10'000'000;
}

}  // namespace snug::hip
