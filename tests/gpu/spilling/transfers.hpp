// Each way to copy and to set memory. Sizes are whole rows, and the work is in the stream's order.
#pragma once

#include "gpu/spilling/support.hpp"

namespace snug::gpu {

inline constexpr std::size_t row_bytes = 4096;
inline constexpr std::size_t copy_ways = 6;
inline constexpr std::size_t set_ways = 5;

// For a call that takes no stream.
template <typename Call>
void between_waits(cudaStream_t stream, Call call) {
  must(cudaStreamSynchronize(stream));
  must(call());
  must(cudaStreamSynchronize(cudaStreamLegacy));
}

inline void copy_rows(std::size_t way, void* to, void* from, std::size_t rows, cudaMemcpyKind kind,
                      cudaStream_t stream) {
  static const auto driver_copy = SNUG_DRIVER(cuMemcpyAsync);
  const std::size_t size = rows * row_bytes;
  // Half of each row at a time, so that the driver cannot make one run of them.
  constexpr std::size_t half = row_bytes / 2;
  switch (way) {
    case 0:
      must(cudaMemcpyAsync(to, from, size, kind, stream));
      break;
    case 1:
      must(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream));
      break;
    case 2:
      must(driver_copy(address_of(to), address_of(from), size, stream));
      break;
    case 3:
      between_waits(stream, [&] { return cudaMemcpy(to, from, size, kind); });
      break;
    case 4:
      for (const std::size_t x : {std::size_t{0}, half}) {
        must(cudaMemcpy2DAsync(static_cast<char*>(to) + x, row_bytes, static_cast<char*>(from) + x,
                               row_bytes, half, rows, kind, stream));
      }
      break;
    default:
      for (const std::size_t x : {std::size_t{0}, half}) {
        const std::size_t depth = rows % 2 == 0 ? 2 : 1;
        cudaMemcpy3DParms box{};
        box.srcPtr = {from, row_bytes, row_bytes, rows / depth};
        box.dstPtr = {to, row_bytes, row_bytes, rows / depth};
        box.srcPos = box.dstPos = {x, 0, 0};
        box.extent = {half, rows / depth, depth};
        box.kind = kind;
        must(cudaMemcpy3DAsync(&box, stream));
      }
  }
}

// Returns what each word then holds.
inline Word set_rows(std::size_t way, void* to, std::uint8_t byte, std::size_t rows,
                     cudaStream_t stream) {
  static const auto set_16 = SNUG_DRIVER(cuMemsetD16Async);
  static const auto set_32 = SNUG_DRIVER(cuMemsetD32Async);
  const std::size_t size = rows * row_bytes;
  const Word word = byte * 0x01010101U;
  constexpr std::size_t half = row_bytes / 2;
  switch (way) {
    case 0:
      must(cudaMemsetAsync(to, byte, size, stream));
      break;
    case 1:
      between_waits(stream, [&] { return cudaMemset(to, byte, size); });
      break;
    case 2:
      must(set_16(address_of(to), static_cast<std::uint16_t>(word), size / 2, stream));
      break;
    case 3:
      must(set_32(address_of(to), word, size / 4, stream));
      break;
    default:
      for (const std::size_t x : {std::size_t{0}, half}) {
        must(cudaMemset2DAsync(static_cast<char*>(to) + x, row_bytes, byte, half, rows, stream));
      }
  }
  return word;
}

}  // namespace snug::gpu
