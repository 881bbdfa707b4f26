#include "cli/check/words.hpp"

#include "cli/check/result.hpp"
#include "runtime/channel.hpp"

namespace snug::cli::check {
namespace {

class KernelWords final : public Words {
 public:
  KernelWords(Device& device, std::unique_ptr<Kernels> kernels)
      : device_(device),
        kernels_(std::move(kernels)),
        results_(device.memory(Kind::device).allocate(2 * sizeof(Word))) {}

  void write(Span span, Pattern pattern, StreamHandle stream) override {
    launch(Kernel::write, span, pattern, stream);
  }

  // One thread, which leaves the device to others. It counts steps, since GPUs' clocks differ.
  void delay(unsigned rounds, StreamHandle stream) override {
    Address sink = results_ + sizeof(Word);
    Word steps = rounds << 19;
    Word start = 1;
    std::array<void*, 4> parameters{&sink, &steps, &start, &sink};
    kernels_->launch(Kernel::spin, 1, 1, parameters.data(), stream);
  }

  // The kernel counts the right words, so that one which never ran passes nothing.
  std::size_t count_wrong(Span span, Pattern pattern, StreamHandle stream) override {
    right_ = 0;
    device_.transfers().copy(results_, to_address(&right_), sizeof(right_), stream);
    launch(Kernel::count_right, span, pattern, stream);
    device_.transfers().copy(to_address(&right_), results_, sizeof(right_), stream);
    device_.streams().synchronize(stream);
    const std::size_t count = span.size / sizeof(Word);
    return right_ <= count ? count - right_ : count;
  }

 private:
  void launch(Kernel kernel, Span span, Pattern pattern, StreamHandle stream) {
    auto count = static_cast<Word>(span.size / sizeof(Word));
    Word first = pattern.at(pattern.first);
    std::array<void*, 4> parameters{&span.address, &count, &first, &results_};
    // Enough blocks to reach every multiprocessor's cache.
    kernels_->launch(kernel, 512, 128, parameters.data(), stream);
  }

  Device& device_;
  std::unique_ptr<Kernels> kernels_;
  Address results_;
  Word right_ = 0;
};

// A runtime's fill repeats one word, so here the pattern changes only from run to run.
class CopiedWords final : public Words {
 public:
  explicit CopiedWords(Device& device)
      : device_(device),
        ballast_(device.memory(Kind::device).allocate(piece)),
        landing_(device.memory(Kind::pinned).allocate(piece)) {}

  void write(Span span, Pattern pattern, StreamHandle stream) override {
    for (std::size_t done = 0, size = 0; done < span.size; done += size) {
      const std::size_t index = pattern.from_byte(done).first;
      size = std::min(span.size - done, (run - (index % run)) * sizeof(Word));
      device_.transfers().fill({span.address + done, size}, pattern.at(index / run), sizeof(Word),
                               stream);
    }
  }

  // Copies over the link take longer than queuing them does.
  void delay(unsigned rounds, StreamHandle stream) override {
    for (unsigned copy = 0; copy < 8 * rounds; ++copy)
      device_.transfers().copy(landing_, ballast_, piece, stream);
  }

  std::size_t count_wrong(Span span, Pattern pattern, StreamHandle stream) override {
    read_.resize(span.size / sizeof(Word));
    std::ranges::fill(read_, ~pattern.at(pattern.first / run));
    device_.transfers().copy(to_address(read_.data()), span.address, span.size, stream);
    device_.streams().synchronize(stream);
    std::size_t wrong = 0;
    for (std::size_t index = pattern.first; const Word word : read_)
      wrong += word != pattern.at(index++ / run) ? 1U : 0U;
    return wrong;
  }

 private:
  static constexpr std::size_t run = 256 * kib / sizeof(Word);
  static constexpr std::size_t piece = 4 * mib;

  Device& device_;
  Address ballast_;
  Address landing_;
  std::vector<Word> read_;
};

}  // namespace

// At random, so that what an earlier run left in memory proves nothing.
Pattern Pattern::fresh() {
  return {static_cast<Word>(random_words().front())};
}

void Words::verify(Span span, Pattern pattern, std::string_view which, StreamHandle stream) {
  if (const std::size_t wrong = count_wrong(span, pattern, stream)) {
    throw Stop(Outcome::failed, "{} of {} words {} were wrong", wrong, span.size / sizeof(Word),
               which);
  }
}

std::unique_ptr<Words> words_by_kernels(Device& device, std::unique_ptr<Kernels> kernels) {
  return std::make_unique<KernelWords>(device, std::move(kernels));
}

std::unique_ptr<Words> words_by_copies(Device& device) {
  return std::make_unique<CopiedWords>(device);
}

}  // namespace snug::cli::check
