// Writing 32-bit words to device memory, and finding out whether they are there.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace snug::cli::check {

using Word = std::uint32_t;

// Words that differ from place to place, and from one seed to another.
struct Pattern {
  Word seed = 0;
  std::size_t first = 0;  // The index of the first word.

  static Pattern fresh();
  [[nodiscard]] Pattern from_byte(std::size_t offset) const {
    return {seed, first + (offset / sizeof(Word))};
  }
  // The kernels have the same odd factor.
  [[nodiscard]] Word at(std::size_t index) const {
    return seed + (static_cast<Word>(index) * 2654435761U);
  }
};

// The work of one device, on any memory that it can reach.
class Words {
 public:
  virtual ~Words() = default;

  // These two only queue their work. A round keeps the stream busy for some milliseconds.
  virtual void write(Span span, Pattern pattern, StreamHandle stream) = 0;
  virtual void delay(unsigned rounds, StreamHandle stream) = 0;
  // Waits for the stream.
  virtual std::size_t count_wrong(Span span, Pattern pattern, StreamHandle stream) = 0;

  // Fails the check if any is wrong. `which` follows the word "words" in the message.
  void verify(Span span, Pattern pattern, std::string_view which, StreamHandle stream = nullptr);
};

enum class Kernel : std::uint8_t { write, count_right, spin };
inline constexpr std::array kernel_names{"snug_write", "snug_count_right", "snug_spin"};

// Those kernels, loaded on one device. Each takes the address of some words, their count, the first
// word of the pattern, and the address of a word for its result.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual void launch(Kernel kernel, unsigned blocks, unsigned threads, void** parameters,
                      StreamHandle stream) = 0;
};

// These fail as unavailable where the driver has no compiler.
std::unique_ptr<Kernels> load_cuda_kernels(int device);
std::unique_ptr<Kernels> load_hip_kernels(int device);

// What they take from the driver is for the life of the process.
std::unique_ptr<Words> words_by_kernels(Device& device, std::unique_ptr<Kernels> kernels);
std::unique_ptr<Words> words_by_copies(Device& device);

}  // namespace snug::cli::check
