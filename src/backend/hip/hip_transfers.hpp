#pragma once

#include <bit>

#include "backend/hip/hip_streams.hpp"

namespace snug::hip {

// Addresses are unified, so the runtime tells the kinds apart itself.
class HipTransfers final : public Transfers {
 public:
  explicit HipTransfers(int device) : device_(device) {}

  void copy(Address to, Address from, std::size_t size, StreamHandle stream) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemcpyAsync, to_pointer(to), to_pointer(from), size, hipMemcpyDefault,
             native(stream));
  }

  // A call per slice.
  void copy_box(const Box& box, StreamHandle stream) override {
    const DeviceScope scope(device_);
    for (std::size_t z = 0; z < box.depth; ++z) {
      SNUG_HIP(hipMemcpy2DAsync, to_pointer(box.to.at(0, z)), box.to.pitch,
               to_pointer(box.from.at(0, z)), box.from.pitch, box.width, box.height,
               hipMemcpyDefault, native(stream));
    }
  }

  void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) override {
    const DeviceScope scope(device_);
    // NOLINTNEXTLINE(readability-qualified-auto): on NVIDIA's platform it is an integer.
    const auto to = std::bit_cast<hipDeviceptr_t>(span.address);
    const std::size_t count = span.size / width;
    if (width == 1) {
      SNUG_HIP(hipMemsetD8Async, to, static_cast<std::uint8_t>(pattern), count, native(stream));
    } else if (width == 2) {
      SNUG_HIP(hipMemsetD16Async, to, static_cast<std::uint16_t>(pattern), count, native(stream));
    } else {
      SNUG_HIP(hipMemsetD32Async, to, static_cast<int>(pattern), count, native(stream));
    }
  }

  void prefetch(Span span, int place, StreamHandle stream) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemPrefetchAsync, to_pointer(span.address), span.size, place, native(stream));
  }

  void advise(Span span, Advice advice, int place) override {
    constexpr std::array advices{
        hipMemAdviseSetReadMostly,        hipMemAdviseUnsetReadMostly,
        hipMemAdviseSetPreferredLocation, hipMemAdviseUnsetPreferredLocation,
        hipMemAdviseSetAccessedBy,        hipMemAdviseUnsetAccessedBy};
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemAdvise, to_pointer(span.address), span.size,
             advices.at(static_cast<std::size_t>(advice)), place);
  }

 private:
  static_assert(host_index == hipCpuDeviceId);

  int device_;
};

}  // namespace snug::hip
