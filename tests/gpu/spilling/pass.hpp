// The one kernel of these cases. There is no other, since loading a kernel waits for the device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace snug::gpu {

using Word = std::uint32_t;

// Word `i` of a buffer holds `seed + i * stride`.
inline constexpr Word pattern_stride = 0x85ebca6bU;

// In mapped host memory.
struct Findings {
  unsigned long long wrong_words = 0;
  unsigned long long gave_up = 0;  // Blocks that waited half a minute for their address.
};

// One pass over every word of a buffer.
struct Pass {
  Word* words = nullptr;
  // In place of `words`: where the kernel reads the address. It waits while that is null.
  Word* const* words_at = nullptr;
  std::size_t count = 0;
  Word seed = 0;
  const Word* seed_at = nullptr;  // Added to `seed`, so that each replay of a graph can differ.
  Word stride = pattern_stride;
  bool verify = true;
  bool write = true;  // The pattern of the next seed.
  Findings* findings = nullptr;
};

cudaError_t launch(const Pass& pass, cudaStream_t stream);

}  // namespace snug::gpu
