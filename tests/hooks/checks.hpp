// What the tests ask of a call's result, of the heap and of the library's messages.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <source_location>

#include "base/units.hpp"
#include "snugalloc/snugalloc.h"
#include "vendors/cuda_stand_in/api.hpp"
#include "vendors/cuda_stand_in/probe.hpp"

namespace snug::stand_in {

using Place = std::source_location;

struct Buffer {
  DevicePointer address = 0;
  std::size_t size = 0;

  [[nodiscard]] void* pointer() const { return to_pointer(address); }
};

inline void expect(Result expected, Result result, Place place = Place::current()) {
  if (result == expected) return;
  ADD_FAILURE_AT(place.file_name(), static_cast<int>(place.line()))
      << "The call gave " << result << ", and not " << expected;
}

inline void ok(Result result, Place place = Place::current()) {
  expect(cuda::success, result, place);
}

// ---- The heap, as a framework in the same process sees it ----

inline snug_allocator* heap() {
  snug_allocator* allocator = nullptr;
  ok(snug_default_allocator(&allocator));
  return allocator;
}

inline bool is_served(Buffer buffer) {
  snug_pointer_info info{.struct_size = sizeof(snug_pointer_info)};
  ok(snug_get_pointer_info(heap(), buffer.pointer(), &info));
  return info.owned != 0;
}

inline Buffer served(Buffer buffer, Place place = Place::current()) {
  if (!is_served(buffer)) {
    ADD_FAILURE_AT(place.file_name(), static_cast<int>(place.line()))
        << "The heap did not serve it";
  }
  return buffer;
}

inline std::size_t live_bytes(int device = 0) {
  snug_stats stats{.struct_size = sizeof(snug_stats)};
  ok(snug_get_stats(heap(), device, &stats));
  return stats.all.live.current;
}

inline bool serves_plain() {
  return std::getenv("SNUGALLOC_HOOKS") != nullptr;
}

// ---- Messages. A test fails on any that it does not take in this way. ----

template <typename Step>
std::string said_during(const Step& step) {
  testing::internal::CaptureStderr();
  step();
  return testing::internal::GetCapturedStderr();
}

inline void expect_in(const std::string& text, std::string_view part,
                      Place place = Place::current()) {
  if (text.find(part) != std::string::npos) return;
  ADD_FAILURE_AT(place.file_name(), static_cast<int>(place.line()))
      << "There is no \"" << part << "\" in: " << text;
}

}  // namespace snug::stand_in
