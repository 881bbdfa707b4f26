#include <cstdint>

#include "model/random_program.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  snug::model::Dice dice(std::span(data, size));
  snug::model::RandomProgram(dice).run(snug::unlimited);
  return 0;
}
