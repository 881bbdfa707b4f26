#pragma once

#include "backend/sycl/sycl_streams.hpp"

namespace snug::oneapi {

// Boxes go row by row: SYCL's 2D copy may need a kernel, which only its own compiler can build.
class SyclTransfers final : public Transfers {
 public:
  SyclTransfers(SyclStreams& streams, int device) : streams_(streams), device_(device) {}

  void copy(Address to, Address from, std::size_t size, StreamHandle stream) override {
    checked("memcpy",
            [&] { streams_.queue(stream).memcpy(to_pointer(to), to_pointer(from), size); });
  }

  void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) override {
    const auto fill_with = [&](auto value) {
      checked("fill", [&] {
        streams_.queue(stream).fill(to_pointer(span.address), value, span.size / width);
      });
    };
    if (width == 1) fill_with(static_cast<std::uint8_t>(pattern));
    if (width == 2) fill_with(static_cast<std::uint16_t>(pattern));
    if (width == 4) fill_with(pattern);
  }

  // SYCL prefetches only to the queue's own device. A hint for elsewhere is left out.
  void prefetch(Span span, int place, StreamHandle stream) override {
    if (place != device_) return;
    checked("prefetch",
            [&] { streams_.queue(stream).prefetch(to_pointer(span.address), span.size); });
  }

  // The values are those of the Unified Runtime, which SYCL passes them to.
  void advise(Span span, Advice advice, int place) override {
    constexpr std::array for_device{
        UR_USM_ADVICE_FLAG_SET_READ_MOSTLY,        UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY,
        UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION,
        UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE};
    constexpr std::array for_host{UR_USM_ADVICE_FLAG_SET_READ_MOSTLY,
                                  UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY,
                                  UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST,
                                  UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST,
                                  UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST,
                                  UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST};
    const auto flag =
        (place == host_index ? for_host : for_device).at(static_cast<std::size_t>(advice));
    checked("mem_advise", [&] {
      streams_.queue(nullptr).mem_advise(to_pointer(span.address), span.size, flag).wait();
    });
  }

 private:
  SyclStreams& streams_;
  int device_;
};

}  // namespace snug::oneapi
