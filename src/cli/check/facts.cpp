#include "cli/check/facts.hpp"

#include <fmt/ranges.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <fstream>
#include <iomanip>

#include "backend/cuda/driver.hpp"
#include "base/text.hpp"
#include "cli/check/hip_runtime.hpp"
#include "runtime/descriptor.hpp"

namespace snug::cli::check {
namespace {

std::string distribution() {
  constexpr std::string_view key = "PRETTY_NAME=";
  std::ifstream file("/etc/os-release");
  std::string name = "unknown";
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) std::istringstream(line.substr(key.size())) >> std::quoted(name);
  }
  return name;
}

std::string changed_settings(const Settings& settings) {
  const auto defaults = describe(Settings());
  std::vector<std::string> changed;
  for (const auto& row : describe(settings)) {
    if (std::ranges::count(defaults, row) == 0) changed.push_back(row.first + ":" + row.second);
  }
  if (changed.empty()) return "the defaults";
  return fmt::format("{} (the checks use their own)", fmt::join(changed, ","));
}

void add_first_line(Facts& facts, const char* name, const char* path) {
  std::ifstream file(path);
  if (std::string line; std::getline(file, line)) facts.emplace_back(name, trimmed(line));
}

std::string versions_of(std::string_view backend) {
  int driver = 0;
  if (backend == "cuda") {
    const cuda::Function<int*> get_version("cuDriverGetVersion");
    get_version(&driver);
    return fmt::format("cuda, with a driver for CUDA {}.{}", driver / 1000, driver % 1000 / 10);
  }
  if (backend != "hip") return std::string(backend);
  int runtime = 0;
  HipLibrary::runtime().call("hipRuntimeGetVersion", &runtime);
  HipLibrary::runtime().call("hipDriverGetVersion", &driver);
  return fmt::format("hip, with runtime {} and driver {}", runtime, driver);
}

}  // namespace

Facts system_facts(const Settings& settings) {
  utsname system{};
  if (uname(&system) != 0) fail_with_errno("uname");
  Facts facts{{"snugalloc", SNUG_VERSION},
              {"system", fmt::format("{}, {} {} {}, glibc {}", distribution(), system.sysname,
                                     system.release, system.machine, gnu_get_libc_version())},
              {"settings", changed_settings(settings)}};
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_MPS_PIPE_DIRECTORY", "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION", "ONEAPI_DEVICE_SELECTOR",
        "ZE_AFFINITY_MASK", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "LD_PRELOAD"}) {
    if (const char* value = std::getenv(name))
      facts.emplace_back("environment", fmt::format("{}={}", name, value));
  }
  add_first_line(facts, "nvidia module", "/sys/module/nvidia/version");
  add_first_line(facts, "amdgpu module", "/sys/module/amdgpu/version");
  return facts;
}

// A vendor's library has its full version in the name of its real file.
Facts driver_facts(std::string_view backend) {
  Facts facts{{"backend", versions_of(backend)}};
  for (const char* name : {"libcuda.so", "libamdhip64", "libhsa-runtime64", "libsycl.so",
                           "libze_intel_gpu", "libigdrcl", "libintelocl"}) {
    if (const auto file = loaded_library(name))
      facts.emplace_back("library", std::filesystem::weakly_canonical(*file));
  }
  return facts;
}

}  // namespace snug::cli::check
