#include <cstdint>

#include "fuzz/reading.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  snug::fuzz::read_and_check(SNUG_READER, {reinterpret_cast<const char*>(data), size});
  return 0;
}
