#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <span>

namespace snug::model {

// A program's choices, from a seed or from a fuzzer's bytes. Spent bytes give zeros.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed), endless_(true) {}
  explicit Dice(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  std::size_t below(std::size_t bound) {
    if (endless_) return random_() % bound;
    std::size_t value = 0;
    for (std::size_t rest = bound - 1; rest > 0 && !bytes_.empty(); rest >>= 8U) {
      value = (value << 8U) | bytes_.front();
      bytes_ = bytes_.subspan(1);
    }
    return value % bound;
  }

  bool one_in(std::size_t times) { return below(times) == times - 1; }

  template <typename Choices>
  const auto& pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  [[nodiscard]] bool spent() const { return !endless_ && bytes_.empty(); }

 private:
  std::mt19937_64 random_;
  std::span<const std::uint8_t> bytes_;
  bool endless_ = false;
};

}  // namespace snug::model
