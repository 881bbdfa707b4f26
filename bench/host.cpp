// Replays the start of a trace in host memory, scaled down, writing to every page of each buffer.
// Prints the peak of resident memory and the time as JSON. compare_host.py runs it for each
// allocator: `malloc` is whichever one LD_PRELOAD names.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "snugalloc/snugalloc.hpp"
#include "trace/read.hpp"

namespace snug {
namespace {

// The replay ends once it has allocated this many times its peak.
constexpr std::size_t turnover = 24;

struct Call {
  std::size_t size = 0;  // Zero for a free.
  std::uint32_t slot = 0;
};

std::vector<Call> scaled_start_of(const Trace& trace, double scaled_peak) {
  std::vector<Call> calls;
  std::size_t live = 0;
  std::size_t peak = 1;
  std::size_t total = 0;
  for (const TraceEvent& event : trace.events) {
    if (event.size == 0 || (!event.adds_buffer() && event.action != Action::free)) continue;
    calls.push_back({event.adds_buffer() ? event.size : 0, event.slot});
    live = event.adds_buffer() ? live + event.size : live - event.size;
    peak = std::max(peak, live);
    total += calls.back().size;
    if (total / turnover >= peak) break;
  }
  const double scale = scaled_peak / static_cast<double>(peak);
  for (Call& call : calls) {
    if (call.size > 0)
      call.size = 1 + static_cast<std::size_t>(scale * static_cast<double>(call.size));
  }
  return calls;
}

std::size_t status_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stoul(line.substr(key.size())) * kib;
  }
  fail(Cause::unsupported, "/proc/self/status has no {}", key);
}

template <typename Allocate, typename Free>
void measure(const Trace& trace, double scaled_peak, const Allocate& allocate, const Free& free) {
  const std::vector<Call> calls = scaled_start_of(trace, scaled_peak);
  std::vector<void*> buffers(trace.slots);
  const std::size_t resident = status_bytes("VmRSS:");
  const auto start = std::chrono::steady_clock::now();
  for (const Call& call : calls) {
    if (call.size == 0) {
      free(buffers[call.slot]);
      continue;
    }
    buffers[call.slot] = allocate(call.size);
    if (buffers[call.slot] == nullptr) fail(Cause::out_of_memory, "malloc failed");
    auto* bytes = static_cast<volatile char*>(buffers[call.slot]);
    for (std::size_t at = 0; at < call.size; at += 4 * kib) bytes[at] = 1;
    bytes[call.size - 1] = 1;
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  fmt::print("{{\"resident_ratio\": {}, \"seconds\": {}}}\n",
             static_cast<double>(status_bytes("VmHWM:") - resident) / scaled_peak, seconds.count());
}

void run(std::string_view name, const Trace& trace, double scaled_peak) {
  if (name == "malloc") {
    measure(trace, scaled_peak, &std::malloc, &std::free);
  } else if (name == "snugalloc") {
    const Allocator allocator("backend:host");
    measure(
        trace, scaled_peak, [&](std::size_t size) { return allocator.allocate(size); },
        [&](void* buffer) { allocator.deallocate(buffer, nullptr); });
  } else {
    fail(Cause::invalid_argument, "unknown allocator '{}'", name);
  }
}

}  // namespace
}  // namespace snug

int main(int argc, char** argv) {
  try {
    if (argc != 4) {
      snug::fail(snug::Cause::invalid_argument,
                 "usage: snug_bench_host snugalloc|malloc TRACE PEAK_BYTES");
    }
    snug::run(argv[1], snug::read_trace(argv[2]), std::stod(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    snug::report(error);
    return 1;
  }
}
