#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace snug::gpu {

// Writes a pattern that depends on the seed and on each word's place.
cudaError_t fill(void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t stream);
// Adds the number of words that differ from that pattern to a counter on the device.
cudaError_t count_wrong(const void* buffer, std::size_t size, std::uint32_t seed,
                        unsigned long long* counter, cudaStream_t stream);
// Keeps the stream busy.
cudaError_t spin(std::uint64_t microseconds, cudaStream_t stream);

}  // namespace snug::gpu
