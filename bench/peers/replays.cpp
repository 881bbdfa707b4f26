#include <algorithm>
#include <chrono>
#include <ctime>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "measures.hpp"
#include "peers.hpp"

namespace snug::bench {
namespace {

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// The processor time of all threads but this one, the driver's included.
double background_ms() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_nsec) / 1e6);
  };
  const double own = read(CLOCK_THREAD_CPUTIME_ID);
  return read(CLOCK_PROCESS_CPUTIME_ID) - own;
}

struct Pass {
  bool fitted = true;
  double seconds = 0;
  std::size_t calls = 0;
  std::size_t least_free = unlimited;
  std::vector<std::uint64_t> driver_calls;  // So far, at the end of each step.
};

// The clock stops at the end of each step, while the driver is asked for its free memory.
Pass run_pass(const Trace& trace, const CudaStreams& streams, Peer& peer) {
  using Clock = std::chrono::steady_clock;
  const std::vector<TraceEvent> events(trace.events.begin(), trace.events.end());
  std::vector<void*> buffers(trace.slots);
  std::vector<const TraceEvent*> requests(trace.slots);
  Pass pass;
  auto start = Clock::now();
  const auto end_step = [&] {
    pass.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    pass.least_free = std::min(pass.least_free, free_memory());
    pass.driver_calls.push_back(peer.driver_calls());
    start = Clock::now();
  };
  for (const TraceEvent& event : events) {
    if (event.action == Action::step) end_step();
    if (event.size == 0) continue;
    if (event.adds_buffer()) {
      requests[event.slot] = &event;
      buffers[event.slot] = peer.allocate(event.size, streams[event.stream]);
      pass.fitted = buffers[event.slot] != nullptr;
      if (!pass.fitted) break;
      ++pass.calls;
    } else if (event.action == Action::free) {
      peer.free(std::exchange(buffers[event.slot], nullptr), event.size, streams[event.stream]);
      ++pass.calls;
    }
  }
  end_step();
  for (std::size_t slot = 0; slot < buffers.size(); ++slot) {
    if (buffers[slot] == nullptr) continue;
    peer.free(buffers[slot], requests[slot]->size, streams[requests[slot]->stream]);
  }
  check(cudaDeviceSynchronize());
  return pass;
}

}  // namespace

nlohmann::json measure_replay(std::string_view name, const Trace& trace) {
  const CudaStreams streams = make_streams(trace.streams);
  const std::size_t free_at_start = free_memory();
  const std::unique_ptr<Peer> peer = open_peer(name, streams);
  const double background_before = background_ms();
  std::vector<Pass> passes;
  while (passes.size() < 4) {
    passes.push_back(run_pass(trace, streams, *peer));
    if (!passes.back().fitted) fail(Cause::out_of_memory, "{} ran out of memory", name);
  }
  const auto ratio = [&](const Pass& pass) {
    return static_cast<double>(free_at_start - pass.least_free) /
           static_cast<double>(trace.peak_live);
  };
  const auto per_call = [](const Pass& pass) {
    return pass.seconds * 1e9 / static_cast<double>(pass.calls);
  };
  const std::vector<std::uint64_t>& calls = passes[0].driver_calls;
  nlohmann::json figures{
      {"held_ratio", ratio(passes[0])},
      {"held_ratio_all_passes", ratio(std::ranges::min(passes, {}, &Pass::least_free))},
      {"first_pass_ms", passes[0].seconds * 1e3},
      {"second_pass_ns", per_call(passes[1])},
      {"warm_ns", per_call(std::ranges::min(passes | std::views::drop(1), {}, &Pass::seconds))},
      {"background_ms", std::max(background_ms() - background_before, 0.0)},
  };
  if (calls.back() > 0) {
    figures["driver_calls_after_step_5"] = calls.size() > 5 ? calls.back() - calls[4] : 0;
  }
  return figures;
}

nlohmann::json measure_fit(std::string_view name, const Trace& trace) {
  constexpr std::size_t page = 2 * mib;
  const CudaStreams streams = make_streams(trace.streams);
  for (const double ratio : {1.005, 1.01, 1.02, 1.03, 1.05, 1.1, 1.15, 1.2, 1.3, 1.5, 2.0, 3.0}) {
    const auto room = static_cast<std::size_t>(ratio * static_cast<double>(trace.peak_live));
    if (room > free_memory()) break;
    const std::unique_ptr<Peer> peer = open_peer(name, streams);
    void* ballast = nullptr;
    check(cudaMalloc(&ballast, align_up(free_memory() - room, page)));
    const bool fitted = run_pass(trace, streams, *peer).fitted;
    cudaGetLastError();  // A peer that ran out leaves its error there.
    check(cudaFree(ballast));
    if (fitted) return {{"fits_in", ratio}};
  }
  return {{"fits_in", nullptr}};
}

}  // namespace snug::bench
