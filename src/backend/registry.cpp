#include "backend/registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/host/host_backend.hpp"
#include "backend/module.hpp"
#include "backend/sim/sim_backend.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {
namespace {

struct Entry {
  std::string_view name;
  std::unique_ptr<Backend> (*built_in)() = nullptr;  // Null for a module.
  const char* device_file = nullptr;  // Without it, "auto" does not load the vendor's runtime.
  bool has_driver = true;
};

std::unique_ptr<Backend> open_sim_backend() {
  return std::make_unique<sim::SimBackend>();
}

// The host always opens, so "auto" never reaches what follows it.
constexpr std::array entries{
    Entry{.name = "cuda", .built_in = open_cuda_backend},
    Entry{.name = "hip", .device_file = "/dev/kfd"},
    Entry{.name = "sycl", .device_file = "/dev/dri"},
    Entry{.name = "host", .built_in = open_host_backend, .has_driver = false},
    Entry{.name = "sim", .built_in = open_sim_backend, .has_driver = false},
};

// The process that opened each backend.
std::array<std::atomic<pid_t>, entries.size()> openers{};

// Under Windows' subsystem for Linux, one file stands for every GPU.
bool may_have_gpu(const Entry& entry) {
  return entry.device_file == nullptr || access(entry.device_file, F_OK) == 0 ||
         access("/dev/dxg", F_OK) == 0;
}

std::unique_ptr<Backend> open_entry(const Entry& entry, bool gpu_only) {
  std::atomic<pid_t>& opener = openers.at(static_cast<std::size_t>(&entry - entries.data()));
  if (entry.has_driver && opener != 0 && opener != getpid()) fail_in_forked_child(entry.name);
  auto backend =
      entry.built_in != nullptr ? entry.built_in() : load_module(entry.name).open(gpu_only);
  opener = getpid();
  return backend;
}

// The backend that a vendor's or a framework's word stands for, or else the word.
std::string_view meant_by(std::string_view word) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> synonyms{{
      {"cpu", "host"},
      {"gpu", "auto"},
      {"native", "auto"},
      {"cudamallocasync", "cuda"},
      {"nvidia", "cuda"},
      {"rocm", "hip"},
      {"amd", "hip"},
      {"xpu", "sycl"},
      {"intel", "sycl"},
      {"oneapi", "sycl"},
      {"level_zero", "sycl"},
  }};
  for (const auto& [synonym, backend] : synonyms) {
    if (word == synonym) return backend;
  }
  return word;
}

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.name);
  return names;
}

void check_backend_name(std::string_view name) {
  std::vector<std::string_view> choices = backend_names();
  choices.insert(choices.begin(), "auto");
  if (std::ranges::find(choices, name) != choices.end()) return;
  fail(Cause::unavailable, "there is no backend {}; {}", quote(name),
       offer(meant_by(name), choices));
}

std::unique_ptr<Backend> open_backend(std::string_view name) {
  check_backend_name(name);
  for (const Entry& entry : entries) {
    if (name == entry.name) return open_entry(entry, /*gpu_only=*/false);
    if (name != "auto" || !may_have_gpu(entry)) continue;
    try {
      return open_entry(entry, /*gpu_only=*/true);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::unavailable) throw;
    }
  }
  fail(Cause::unavailable, "no backend can be opened");
}

void fail_in_forked_child(std::string_view backend) {
  fail(
      Cause::unsupported,
      "the {} backend cannot be used in a child forked after it started; spawn the process instead",
      backend);
}

}  // namespace snug
