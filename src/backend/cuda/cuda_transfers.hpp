#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

namespace snug::cuda {

// Addresses are unified, so the driver tells the kinds apart itself.
class CudaTransfers final : public Transfers {
 public:
  CudaTransfers(int device, Context context) : device_(device), context_(context) {}

  void copy(Address to, Address from, std::size_t size, StreamHandle stream) override {
    const UnsafeCallScope scope(context_);
    driver().copy(to, from, size, stream);
  }

  void copy_box(const Box& box, StreamHandle stream) override {
    const auto side = [](const Box::Side& ours) {
      return Copy3d::Side{.device = ours.address, .pitch = ours.pitch, .height = ours.rows};
    };
    const Copy3d description{side(box.from), side(box.to), box.width, box.height, box.depth};
    const UnsafeCallScope scope(context_);
    driver().copy_3d(&description, stream);
  }

  void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) override {
    const UnsafeCallScope scope(context_);
    const std::size_t count = span.size / width;
    if (width == 1) {
      driver().set_8(span.address, static_cast<std::uint8_t>(pattern), count, stream);
    } else if (width == 2) {
      driver().set_16(span.address, static_cast<std::uint16_t>(pattern), count, stream);
    } else {
      driver().set_32(span.address, pattern, count, stream);
    }
  }

  void prefetch(Span span, int place, StreamHandle stream) override {
    if (!takes_hints(place)) return;
    const UnsafeCallScope scope(context_);
    driver().prefetch(span.address, span.size, place, stream);
  }

  void advise(Span span, Advice advice, int place) override {
    if (!takes_hints(place)) return;
    const UnsafeCallScope scope(context_);
    driver().advise(span.address, span.size, first_advice + static_cast<int>(advice), place);
  }

 private:
  static_assert(host_index == device_cpu);

  // The driver refuses hints that involve a device which cannot fault pages in.
  [[nodiscard]] bool takes_hints(int place) const {
    return device_has(device_, attribute_concurrent_managed) &&
           (place == host_index || device_has(place, attribute_concurrent_managed));
  }

  int device_;
  Context context_;
};

}  // namespace snug::cuda
