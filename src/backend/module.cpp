#include "backend/module.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <filesystem>
#include <system_error>

#include "backend/hip/installed_runtime.hpp"
#include "base/error.hpp"

namespace snug {
namespace {

using Folders = std::vector<std::filesystem::path>;

// Beside the library. A program that has this code built in looks where the library is installed,
// and where it is built.
Folders find_folders() {
  Dl_info self{};
  Dl_info program{};
  const bool in_library = dladdr(reinterpret_cast<void*>(&find_folders), &self) != 0 &&
                          dladdr(to_pointer(getauxval(AT_ENTRY)), &program) != 0 &&
                          self.dli_fbase != program.dli_fbase;
  std::error_code error;
  const std::filesystem::path own =
      std::filesystem::canonical(in_library ? self.dli_fname : "/proc/self/exe", error)
          .parent_path();
  if (error) return {};
  if (in_library) return {own};
  return {own / SNUG_LIBRARY_FROM_COMMAND, own / "../lib"};
}

const Folders& folders() {
  static const auto* const found = new Folders(find_folders());
  return *found;
}

// The loader's path may be relative to a working directory that changes later.
[[maybe_unused]] const Folders& found_at_load_time = folders();

// Empty if there is none.
std::filesystem::path module_file(std::string_view name) {
  const std::string file = fmt::format("snugalloc/{}.so", name);
  for (const std::filesystem::path& folder : folders()) {
    if (std::error_code error; std::filesystem::exists(folder / file, error)) return folder / file;
  }
  return {};
}

// A wheel has a module for each major release of ROCm.
std::filesystem::path module_for_installed_rocm() {
  const int major = hip::major_version_of(hip::open_runtime());
  std::filesystem::path file = module_file(fmt::format("hip-{}", major));
  if (!file.empty()) return file;
  fail(Cause::unavailable,
       "this build has no hip backend for ROCm {}; install snugalloc from source, with ROCM_PATH "
       "naming that SDK",
       major);
}

std::filesystem::path find_module(std::string_view name) {
  if (std::filesystem::path file = module_file(name); !file.empty()) return file;
  if (name == "hip") return module_for_installed_rocm();
  fail(Cause::unavailable,
       "there is no snugalloc/{0}.so beside the library: it was built without the {0} SDK", name);
}

}  // namespace

const Module& load_module(std::string_view name) {
  const std::filesystem::path file = find_module(name);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail(Cause::unavailable, "no {} runtime: {}", name, dlerror());
  const auto* module = static_cast<const Module*>(dlsym(library, "snug_module"));
  if (module == nullptr || module->build != std::string_view(SNUG_BUILD_ID)) {
    fail(Cause::unsupported, "{} is from another build of snugalloc; install both together",
         file.string());
  }
  return *module;
}

}  // namespace snug
