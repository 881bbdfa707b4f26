#include <cstdint>

#include "model/random_program.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  snug::model::Dice dice(std::span(data, size));
  const bool spills = dice.one_in(3);
  snug::model::RandomProgram(dice, spills).run(snug::unlimited);
  return 0;
}
