// The few calls of HIP that the check needs beside the backend's. They are looked up by name, since
// the command is not built against ROCm, and their ABI is the same in ROCm 5, 6 and 7.
#pragma once

#include <dlfcn.h>

#include "backend/own_call.hpp"
#include "base/error.hpp"
#include "cli/check/libraries.hpp"

namespace snug::cli::check {

class HipLibrary {
 public:
  // The one that the hip backend has loaded.
  static HipLibrary runtime() { return {runtime_file(), "hipGetErrorString"}; }

  // In ROCm 5 it is part of the runtime. Later it lies beside it, under the same version.
  static HipLibrary compiler() {
    const std::filesystem::path beside = runtime_file();
    const std::string name = beside.filename();
    const std::string own = "libhiprtc" + name.substr(std::min(name.find(".so"), name.size()));
    for (const std::filesystem::path& file :
         {beside, beside.parent_path() / own, beside.parent_path() / "libhiprtc.so", {own}}) {
      const HipLibrary library(file, "hiprtcGetErrorString");
      if (library.look_up("hiprtcCreateProgram") != nullptr) return library;
    }
    fail(Cause::unavailable, "there is no {} beside {}", own, beside.string());
  }

  // The arguments must have the types of the function's parameters.
  template <typename... Args>
  void call(const char* name, Args... args) const {
    const int result = find<int(Args...)>(name)(args...);
    if (result == 0) return;
    constexpr int out_of_memory = 2;
    const bool full = result == out_of_memory && !std::string_view(name).starts_with("hiprtc");
    fail(full ? Cause::out_of_memory : Cause::driver, "{} failed: {} ({})", name,
         find<const char*(int)>(describe_)(result), result);
  }

 private:
  HipLibrary(const std::filesystem::path& file, const char* describe)
      : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)), describe_(describe) {}

  static std::filesystem::path runtime_file() {
    const std::optional<std::filesystem::path> file = loaded_library("libamdhip64");
    if (!file) fail(Cause::unavailable, "the hip backend has not loaded libamdhip64");
    return *file;
  }

  [[nodiscard]] void* look_up(const char* name) const {
    const OwnCall own;
    return handle_ != nullptr ? dlsym(handle_, name) : nullptr;
  }

  template <typename Function>
  Function* find(const char* name) const {
    void* found = look_up(name);
    if (found == nullptr) fail(Cause::unavailable, "HIP has no {}", name);
    return reinterpret_cast<Function*>(found);
  }

  void* handle_;
  const char* describe_;
};

}  // namespace snug::cli::check
