// PyTorch does not tell its allocator who is asking. In two cases that matters.
#pragma once

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "pytorch.hpp"

namespace snug::torch_cuda {

// The parser of PYTORCH_CUDA_ALLOC_CONF is the only part of its library that asks for the name.
inline bool is_settings_parser(const void* caller) {
  Dl_info found{};
  return dladdr(caller, &found) != 0 && std::string_view(found.dli_fname).ends_with(c10_library);
}

// The return address after this one on the stack.
inline const void* caller_of(const void* frame) {
  std::array<void*, 8> frames{};
  auto* const last = frames.begin() + backtrace(frames.data(), frames.size()) - 1;
  auto* const found = std::find(frames.begin(), last, frame);
  return found != last ? *std::next(found) : frame;
}

// Whether an allocation is for a workspace of cuBLAS, which PyTorch keeps for all later products.
// `caller` is the allocation's return address. Each one is looked up once.
inline bool is_for_workspace(const void* caller) {
  thread_local std::array<const void*, 64> ordinary{};
  const void*& recent = ordinary[reinterpret_cast<uintptr_t>(caller) % 61];
  if (recent == caller) return false;

  const auto makes_workspace = [](void* frame) {
    Dl_info found{};
    if (dladdr(frame, &found) == 0 || found.dli_sname == nullptr) return false;
    const std::string_view name = found.dli_sname;
    return name.find("getCurrentCUDABlasHandle") != std::string_view::npos ||
           name.find("getCUDABlasLtWorkspace") != std::string_view::npos;
  };
  static auto& mutex = *new std::mutex();
  static auto& known = *new std::map<const void*, bool>();
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace(caller);
  if (is_new) {
    // The functions between have no public names.
    std::array<void*, is_wrapped ? 9 : 8> frames{};
    const int count = backtrace(frames.data(), frames.size());
    entry->second =
        std::ranges::any_of(std::span(frames).first(static_cast<size_t>(count)), makes_workspace);
  }
  if (!entry->second) recent = caller;
  return entry->second;
}

}  // namespace snug::torch_cuda
