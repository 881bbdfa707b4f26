// One stream frees a buffer that its queued work has yet to write, and another then allocates. If
// it gets that memory too soon, the late write lands in its buffer.
#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"

namespace snug::cli::check {
namespace {

struct Race {
  StrategyName strategy = StrategyName::paged;
  bool may_grow = false;  // Otherwise the second stream has to wait for that very memory.
  unsigned delay = 0;
};

// False if the first stream had finished before the second asked.
bool run_race(Bench& bench, int index, const Race& race) {
  constexpr std::size_t size = 12 * mib;
  TestHeap heap(bench, index, {.strategy = race.strategy});
  Streams& streams = heap.heap.device().streams();
  StreamHandle first = streams.create_stream();
  StreamHandle second = streams.create_stream();
  if (first == second) throw Stop(Outcome::skipped, "all streams are one here");
  const EventHandle end = streams.create_event();

  const Filled freed = heap.allocate(size, first);
  const Filled witness = heap.allocate(kib, first);
  if (!race.may_grow) heap.forbid_growth();
  streams.synchronize(first);
  const Pattern late = Pattern::fresh();
  heap.words.delay(race.delay, first);
  heap.words.write(freed, late, first);
  heap.words.write(witness, late, first);
  streams.record(end, first);
  heap.free(freed, first);
  // The event may be the very thing that is wrong.
  const bool was_busy = !streams.query(end) || heap.words.count_wrong(witness, late, second) > 0;

  const Filled taken = heap.allocate(size, second);
  streams.synchronize(second);
  streams.synchronize(first);
  heap.verify(taken, "in a buffer allocated while another stream was busy");
  heap.words.verify(witness, late, "written by the busy stream");

  bench.close();  // ROCm reads an event's stream, even a destroyed one.
  streams.destroy_event(end);
  streams.destroy_stream(first);
  streams.destroy_stream(second);
  return was_busy;
}

}  // namespace

std::string check_stream_order(Bench& bench, int index, StrategyName strategy) {
  constexpr std::array delays{4U, 16U, 64U};
  for (const bool may_grow : {true, false}) {
    const auto counts = [&](unsigned delay) {
      return run_race(bench, index, {strategy, may_grow, delay});
    };
    if (std::ranges::none_of(delays, counts))
      throw Stop(Outcome::unchecked, "the first stream could not be kept busy");
  }
  return "no other stream got a busy stream's memory too soon";
}

}  // namespace snug::cli::check
