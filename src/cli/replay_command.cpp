#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/text.hpp"
#include "cli/progress_line.hpp"
#include "cli/trace_output.hpp"
#include "trace/contender.hpp"
#include "trace/expandable/replay.hpp"
#include "trace/player.hpp"
#include "trace/replay.hpp"

namespace snug::cli {
namespace {

// A replay, and what it ran on.
struct Outcome {
  Replay result;
  std::string backend;
  std::string device_name;
  const char* strategy = "";
};

Settings settings_for(const ReplayOptions& options) {
  Settings settings = settings_from_environment();
  if (options.backend) settings.backend = lowercase(*options.backend);
  if (options.strategy) settings.strategy = parse_strategy(*options.strategy);
  if (options.spill) {
    if (options.spill->find(',') != std::string::npos) {
      fail(Cause::invalid_argument, "--spill takes one size, such as 8GiB, and got {}",
           quote(*options.spill));
    }
    settings = parse_settings("spill:" + *options.spill, settings);
  }
  return settings;
}

// The capacity is the size of a simulated device, and a hard limit on a real one.
std::unique_ptr<Instance> open_runtime(const Settings& settings,
                                       const std::optional<std::string>& capacity) {
  if (settings.backend == "sim")
    return simulate(settings, capacity ? parse_size(*capacity) : unlimited);
  auto runtime = std::make_unique<Instance>(settings);
  if (capacity) {
    LockedHeap& heap = runtime->heaps.at(0);
    const std::size_t bytes = Amount::parse(*capacity).of(heap.memory().info().total);
    set_hard_limit(heap, std::min(heap.limits().hard, bytes));
  }
  return runtime;
}

Outcome on_a_heap(const Trace& trace, const Settings& settings, const ReplayOptions& options) {
  const std::unique_ptr<Instance> runtime = open_runtime(settings, options.capacity);
  const LockedHeap& allocator = runtime->heaps.at(0);
  return {replay(trace, *runtime, ProgressLine().callback()), runtime->backend->name(),
          allocator.device().name(), name_of(allocator.strategy().name)};
}

void check_for_the_model(const ReplayOptions& options) {
  const std::string backend = lowercase(options.backend.value_or("auto"));
  if (backend != "auto" && backend != "sim") {
    fail(Cause::invalid_argument,
         "expandable is a model, and runs on no backend such as {}; leave --backend out",
         quote(backend));
  }
  if (lowercase(options.spill.value_or("off")) != "off")
    fail(Cause::invalid_argument, "expandable segments cannot spill; leave --spill out");
}

Outcome on_the_model(const Trace& trace, std::size_t capacity) {
  return {expandable::replay(trace, capacity, ProgressLine().callback()), "sim",
          "a model of PyTorch", name_of(Contender::expandable)};
}

// The options are checked here, before a long file is read.
std::function<Outcome(const Trace&)> replayer_for(const ReplayOptions& options) {
  if (parse_contender(options.strategy.value_or("auto")) != Contender::expandable) {
    return [&options, settings = settings_for(options)](const Trace& trace) {
      return on_a_heap(trace, settings, options);
    };
  }
  check_for_the_model(options);
  const std::size_t capacity = options.capacity ? parse_size(*options.capacity) : unlimited;
  return [capacity](const Trace& trace) { return on_the_model(trace, capacity); };
}

// The columns that only a replay with spilling has. A row of several steps has their mean time.
std::string spilling_columns(const Replay& result, std::size_t first, std::size_t count) {
  std::string text;
  if (result.peaks.spilled > 0) {
    const auto row = std::span(result.steps).subspan(first, count);
    text = fmt::format(" {:>11}", format_size(std::ranges::max(row, {}, &Peaks::spilled).spilled));
  }
  if (result.step_seconds.empty()) return text;
  const auto row = std::span(result.step_seconds).subspan(first, count);
  const double mean = std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(count);
  return text + fmt::format(" {:>9.1f} ms", 1000 * mean);
}

void print_chart(const Replay& result) {
  constexpr std::size_t most_rows = 20;
  constexpr double width = 48;
  const std::size_t steps = result.steps.size();
  const std::size_t most = std::max(result.peaks.held, result.peaks.live);
  if (steps < 2 || most == 0) return;
  const auto cells = [&](std::size_t bytes) {
    return static_cast<std::size_t>(
        std::lround(width * static_cast<double>(bytes) / static_cast<double>(most)));
  };
  fmt::print("{:>11} {:>11} {:>11}{}{}  # live  . held\n", "step", "peak live", "peak held",
             result.peaks.spilled > 0 ? "     spilled" : "",
             result.step_seconds.empty() ? "" : "    simulated");
  const std::size_t per_row = (steps + most_rows - 1) / most_rows;
  for (std::size_t first = 0; first < steps; first += per_row) {
    const auto row = std::span(result.steps).subspan(first, std::min(per_row, steps - first));
    const std::size_t live = std::ranges::max(row, {}, &Peaks::live).live;
    const std::size_t held = std::ranges::max(row, {}, &Peaks::held).held;
    const std::string label = row.size() == 1 ? fmt::format("{}", first + 1)
                                              : fmt::format("{}-{}", first + 1, first + row.size());
    fmt::print("{:>11} {:>11} {:>11}{}  {:.<{}}\n", label, format_size(live), format_size(held),
               spilling_columns(result, first, row.size()), std::string(cells(live), '#'),
               cells(held));
  }
  fmt::print("\n");
}

void print_replay(const Trace& trace, const Replay& result, const std::string& place) {
  print_source(trace);
  fmt::print("Replayed {} allocations on {}\n\n", result.allocations, place);
  print_chart(result);
  const Peaks& peaks = result.peaks;
  const auto print_held = [&](const char* label, std::size_t bytes) {
    fmt::print("{:<13} {}{}\n", label, format_size(bytes), times_live(bytes, peaks.live));
  };
  fmt::print("peak live     {}\n", format_size(peaks.live));
  print_held("peak held", peaks.held);
  if (result.peak_by_driver != peaks.held) print_held("by the driver", result.peak_by_driver);
  if (const auto recorded = trace.peak_held()) print_held("as recorded", *recorded);
  if (peaks.spilled > 0 || trace.peak_spilled() > 0) print_held("peak spilled", peaks.spilled);
  if (trace.peak_spilled() > 0) print_held("as recorded", trace.peak_spilled());
  if (result.moves > 0) {
    fmt::print("moves         {}, with {} to the device and {} to the host\n", result.moves,
               format_size(result.moved.in), format_size(result.moved.out));
  }
  if (const std::vector<double>& steps = result.step_seconds; !steps.empty()) {
    fmt::print("simulated     {:.3f} s for {} launches\n",
               std::accumulate(steps.begin(), steps.end(), 0.0), trace.launches.size());
  }
  fmt::print("driver calls  {}\n", result.driver_calls);
  if (!trace.failures.empty()) {
    fmt::print(
        "\nThe recorded job ran out of memory, on a request that is not replayed.\n"
        "'snugalloc fit' and 'snugalloc report' say why.\n");
  }
}

}  // namespace

int run_replay(const TraceOptions& source, const ReplayOptions& options, bool json) {
  const auto replayer = replayer_for(options);
  const Trace trace = open_trace(source);
  const auto [result, backend, device_name, strategy] = replayer(trace);

  if (json) {
    Json object{{"backend", backend},
                {"device_name", device_name},
                {"strategy", strategy},
                {"allocations", result.allocations},
                {"peak_live_bytes", result.peaks.live},
                {"peak_held_bytes", result.peaks.held},
                {"peak_held_by_driver_bytes", result.peak_by_driver},
                {"peak_spilled_bytes", result.peaks.spilled},
                {"moves", result.moves},
                {"moved_in_bytes", result.moved.in},
                {"moved_out_bytes", result.moved.out},
                {"driver_calls", result.driver_calls},
                {"out_of_memory", result.out_of_memory.has_value()},
                {"recorded_peak_held_bytes", or_null(trace.peak_held())}};
    if (!result.step_seconds.empty()) object["simulated_step_seconds"] = result.step_seconds;
    add_source(object, trace);
    print_json(object);
  } else {
    print_replay(trace, result,
                 fmt::format("{} ({}), strategy {}", backend, device_name, strategy));
  }
  if (!result.out_of_memory) return exit_done;
  fmt::print(stderr, "snugalloc: allocation {} failed: {}\n", result.allocations + 1,
             *result.out_of_memory);
  return exit_out_of_memory;
}

}  // namespace snug::cli
