#pragma once

#include <pthread.h>

#include <array>
#include <bit>
#include <string_view>

namespace snug::torch_cuda {

// How much pinned memory to take for a tensor. A busy device takes none back, so a DataLoader whose
// batches vary would leave each outgrown buffer behind. Its sizes are therefore rounded up to
// powers of two, as PyTorch's allocator rounds all, unless they repeat.
inline size_t pinned_size_for(size_t size) {
  struct Class {
    size_t first = 0;
    bool varies = false;
  };
  thread_local const bool loads_batches = [] {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    return std::string_view(name.data()) == "pt_data_pin";
  }();
  thread_local std::array<Class, 48> classes;
  const auto power = static_cast<size_t>(std::bit_width(size - 1));
  if (!loads_batches || power >= classes.size()) return size;

  Class& seen = classes.at(power);
  const bool repeats = size == seen.first && !seen.varies;
  if (seen.first == 0) seen.first = size;
  seen.varies = seen.varies || size != seen.first;
  return repeats ? size : std::bit_ceil(size);
}

}  // namespace snug::torch_cuda
