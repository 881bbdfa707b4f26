#include <dlfcn.h>

#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/run_setup.hpp"

namespace snug::cli {
namespace {

bool is_set(const char* name) {
  return !from_environment(name).empty();
}

bool is_off(const char* name) {
  std::string value = from_environment(name);
  for (char& letter : value)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return value == "0" || value == "n" || value == "no" || value == "off" || value == "false";
}

// These settings have them make the stream-ordered calls, which the hooks serve.
void steer_jax_and_tensorflow() {
  const bool preallocates =
      is_set("XLA_PYTHON_CLIENT_PREALLOCATE") && !is_off("XLA_PYTHON_CLIENT_PREALLOCATE");
  if (!preallocates && !is_set("XLA_PYTHON_CLIENT_MEM_FRACTION") &&
      !is_set("XLA_CLIENT_MEM_FRACTION")) {
    if (!is_set("XLA_PYTHON_CLIENT_ALLOCATOR"))
      setenv("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async", 1);
    if (from_environment("XLA_PYTHON_CLIENT_ALLOCATOR") == "cuda_async")
      setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false", 1);
  }
  if (!is_set("TF_GPU_ALLOCATOR") && !is_off("TF_FORCE_GPU_ALLOW_GROWTH")) {
    setenv("TF_GPU_ALLOCATOR", "cuda_malloc_async", 1);
  }
}

// NCCL would register a buffer's pages, and keep them when they have moved.
void steer_nccl() {
  constexpr const char* name = "NCCL_GRAPH_REGISTER";
  if (is_off(name)) return;
  if (is_set(name)) {
    fmt::print(stderr,
               "snugalloc: {}={} is not safe with mapped pages, so it is now '0'. To keep it, put "
               "strategy:segments in SNUGALLOC_CONF.\n",
               name, quote(from_environment(name)));
  }
  setenv(name, "0", 1);
}

}  // namespace

// Loading the driver does not start it. JAX on another vendor's GPU would refuse CUDA's setting.
void steer_libraries(const Settings& settings) {
  if (settings.backend != "auto" && settings.backend != "cuda") return;
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) return;
  steer_jax_and_tensorflow();
  if (settings.strategy == StrategyName::automatic || settings.strategy == StrategyName::paged)
    steer_nccl();
}

}  // namespace snug::cli
