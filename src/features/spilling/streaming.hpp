#pragma once

#include <bit>
#include <unordered_map>

#include "features/spilling/uses.hpp"

namespace snug::spilling {

// Which kernels read host pages only once, and so are as fast there as a move would be. Others take
// up to hundreds of times as long. Nothing but a timed trial tells them apart.
class Streaming {
 public:
  using Duration = std::chrono::nanoseconds;

  struct Trial {
    std::uint64_t signature = 0;
    std::size_t spilled = 0;
  };

  // One matrix kernel streams its weights for a few rows, and not for many.
  static std::uint64_t signature_of(const Launch& launch, const Uses::Named& named) {
    std::uint64_t signature = launch.kernel;
    for (const Uses::Buffer* buffer : named.buffers) {
      signature = (signature * 1'000'003) + std::bit_width(buffer->block->size / (256 * kib));
    }
    return signature;
  }

  // Empty if a trial is due.
  [[nodiscard]] std::optional<bool> verdict(std::uint64_t signature) const {
    if (!price_of_a_mib_) return false;
    const auto found = verdicts_.find(signature);
    if (found == verdicts_.end()) return {};
    const Verdict& known = found->second;
    return known.streams || known.trials >= most_trials ? std::optional(known.streams)
                                                        : std::nullopt;
  }

  // Other work on the machine only ever slows a trial, so a near miss is tried again.
  void note_trial(const Trial& trial, Duration took) {
    if (verdicts_.size() >= most_verdicts) verdicts_.clear();
    const Duration copy = price_of_a_mib_.value_or(Duration()) * (1 + (trial.spilled / mib));
    const Duration move = copy + (copy / 2) + cost_of_a_standstill;
    Verdict& known = verdicts_[trial.signature];
    known = {took <= move, took > clear_miss * move ? most_trials : known.trials + 1};
  }

  // The best price counts, since some moves have to make their host pages.
  void note_move(std::size_t fetched, Duration took) {
    if (fetched < least_priced) return;
    const Duration price = took / static_cast<Duration::rep>(fetched / mib);
    // A kernel that was judged against a dearer move may no longer pass.
    if (price_of_a_mib_ && 2 * price < *price_of_a_mib_) verdicts_.clear();
    price_of_a_mib_ = std::min(price, price_of_a_mib_.value_or(price));
  }

 private:
  struct Verdict {
    bool streams = false;
    int trials = 0;
  };

  std::optional<Duration> price_of_a_mib_;
  std::unordered_map<std::uint64_t, Verdict> verdicts_;
};

}  // namespace snug::spilling
