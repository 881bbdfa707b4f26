#include "backend/registry.hpp"

#include <fmt/ranges.h>

#include <array>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/host/host_backend.hpp"
#include "backend/sim/sim_backend.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {
namespace {

struct Entry {
  std::string_view name;
  std::unique_ptr<Backend> (*open)();
};

// The host always opens, so "auto" never reaches what follows it.
constexpr std::array entries{
    Entry{"cuda", open_cuda_backend},
    Entry{"host", open_host_backend},
    Entry{"sim", []() -> std::unique_ptr<Backend> { return std::make_unique<sim::SimBackend>(); }},
};

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.name);
  return names;
}

std::unique_ptr<Backend> open_backend(std::string_view name) {
  for (const Entry& entry : entries) {
    if (name == entry.name) return entry.open();
    if (name != "auto") continue;
    try {
      return entry.open();
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::unavailable) throw;
    }
  }
  fail(Cause::unavailable, "this build has no backend {}; choose auto, {}", quote(name),
       fmt::join(backend_names(), ", "));
}

}  // namespace snug
