#include "trace/fit.hpp"

#include <algorithm>

#include "trace/expandable/model.hpp"
#include "trace/player.hpp"

namespace snug {
namespace {

class CapacitySearch {
 public:
  CapacitySearch(const Trace& trace, Contender contender, const FailedRequest* failure,
                 const Progress& progress)
      : trace_(trace),
        contender_(contender),
        failure_(failure),
        progress_(progress),
        end_(failure != nullptr ? failure->after : trace.events.size()) {}

  std::optional<std::size_t> run() {
    const std::optional<Needs> roomy = attempt(unlimited);
    if (!roomy || roomy->held == 0) return roomy ? std::optional<std::size_t>(0) : std::nullopt;
    const std::size_t too_little = align_up(roomy->live, fit_step) - fit_step;

    // The answer is mostly near the bottom, and a replay that fails stops early.
    std::size_t low = too_little;
    std::size_t high = low + fit_step;
    for (std::size_t stride = fit_step; !attempt(high); stride *= 4) {
      if (high >= max_bytes) return {};
      low = high;
      high = std::min(low + stride, max_bytes);
    }
    high = bisect(low, high);
    return look_below(too_little, high);
  }

 private:
  struct Needs {
    std::size_t live = 0;
    std::size_t held = 0;
  };

  std::size_t bisect(std::size_t fails, std::size_t fits) {
    while (fits - fails > fit_step) {
      const std::size_t middle = align_down(fails + ((fits - fails) / 2), fit_step);
      (attempt(middle) ? fits : fails) = middle;
    }
    return fits;
  }

  // Less memory makes an allocator give up its cache sooner, which may leave it a better layout.
  // So a trace can complete below a capacity at which it fails.
  std::size_t look_below(std::size_t too_little, std::size_t fits) {
    constexpr std::size_t events_to_spend = 20'000'000;
    constexpr std::size_t cost_of_starting = 2000;
    const std::size_t probes = (events_to_spend / (work_ + cost_of_starting)) + 1;
    const std::size_t stride = align_up((fits - too_little + probes - 1) / probes, fit_step);
    for (std::size_t capacity = too_little + stride; capacity + fit_step < fits;
         capacity += stride) {
      if (attempt(capacity)) return bisect(capacity - stride, capacity);
    }
    return fits;
  }

  // Nothing if memory runs out.
  std::optional<Needs> attempt(std::size_t capacity) {
    try {
      return contender_ == Contender::expandable ? on_the_model(capacity) : on_a_heap(capacity);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory) throw;
      return {};
    }
  }

  Needs on_a_heap(std::size_t capacity) {
    constexpr std::size_t work_of_a_call_on_pages = 200;
    const std::unique_ptr<Instance> runtime =
        simulate({.strategy = strategy_of(contender_)}, capacity);
    Player player(trace_, *runtime);
    play(player);
    const Stats stats = player.allocator().stats();
    const std::size_t calls = contender_ == Contender::paged ? stats.counts.driver_calls : 0;
    work_ = end_ + (calls * work_of_a_call_on_pages);
    return {stats.live.all.peak(), stats.held.all.peak()};
  }

  Needs on_the_model(std::size_t capacity) {
    constexpr std::size_t work_of_an_event = 4;
    expandable::Model model(trace_, capacity);
    play(model);
    work_ = end_ * work_of_an_event;
    return {model.figures().peak_live, model.figures().peak_held};
  }

  void play(auto& player) {
    const std::string task = fmt::format("fitting {}, replay {}", name_of(contender_), ++attempts_);
    player.play_until(end_, task, progress_);
    if (failure_ != nullptr) player.try_out(failure_->request);
  }

  const Trace& trace_;
  const Contender contender_;
  const FailedRequest* const failure_;
  const Progress& progress_;
  const std::size_t end_;
  int attempts_ = 0;
  std::size_t work_ = 0;  // How many plain events take as long as the last replay that completed.
};

}  // namespace

std::optional<std::size_t> least_memory(const Trace& trace, Contender contender,
                                        const FailedRequest* failure, const Progress& progress) {
  return CapacitySearch(trace, contender, failure, progress).run();
}

}  // namespace snug
