#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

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

void replace(const char* name, const std::string& value) {
  if (const std::string old = from_environment(name); !old.empty() && old != value) {
    fmt::print(stderr,
               "snugalloc: {}={} is not safe with mapped pages, so it is now {}. To keep it, put "
               "strategy:segments in SNUGALLOC_CONF.\n",
               name, quote(old), quote(value));
  }
  setenv(name, value.c_str(), 1);
}

std::string without_cuda_ipc(const std::string& transports) {
  Words kept;
  bool found = false;
  for (const std::string& name : split(transports, "^,")) {
    const bool has_ipc = name == "cuda" || name == "cuda_ipc";
    found = found || has_ipc;
    if (const std::string safe = has_ipc ? "cuda_copy" : name; std::ranges::count(kept, safe) == 0)
      kept.push_back(safe);
  }
  if (transports.starts_with('^')) return found ? transports : transports + ",cuda_ipc";
  if (kept.empty() || std::ranges::count(kept, "all") > 0) return "^cuda_ipc";
  return found ? fmt::format("{}", fmt::join(kept, ",")) : transports;
}

// For compiled programs, what _snugalloc_transports.py does in each Python. The reasons are there.
void make_transports_safe() {
  if (!is_off("NCCL_GRAPH_REGISTER")) replace("NCCL_GRAPH_REGISTER", "0");
  if (!is_off("UCX_CUDA_COPY_REG_WHOLE_ALLOC")) replace("UCX_CUDA_COPY_REG_WHOLE_ALLOC", "off");
  if (!is_off("OMPI_MCA_btl_smcuda_use_cuda_ipc")) replace("OMPI_MCA_btl_smcuda_use_cuda_ipc", "0");
  replace("UCX_TLS", without_cuda_ipc(from_environment("UCX_TLS")));
}

}  // namespace

// Loading the driver does not start it. JAX on another vendor's GPU would refuse CUDA's setting.
void steer_libraries(const Settings& settings) {
  if (settings.backend != "auto" && settings.backend != "cuda") return;
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) return;
  steer_jax_and_tensorflow();
  if (settings.strategy == StrategyName::automatic || settings.strategy == StrategyName::paged)
    make_transports_safe();
}

}  // namespace snug::cli
