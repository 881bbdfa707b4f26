// Threads that do work of their own between calls, through the C API on the host backend.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "snugalloc/snugalloc.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Times = std::vector<Clock::duration>;

constexpr std::chrono::milliseconds measuring(300);

// Returns how long each call took.
Times work(const snug::Allocator& allocator, Clock::duration own_work, Clock::time_point end) {
  std::array<void*, 61> buffers{};
  Times times;
  times.reserve(std::size_t{1} << 23);
  for (Clock::time_point now = Clock::now(); now < end;) {
    void*& buffer = buffers.at(times.size() % buffers.size());
    const Clock::time_point start = now;
    if (buffer == nullptr) {
      buffer = allocator.allocate(512 * (1 + (times.size() % 7)));
    } else {
      allocator.deallocate(std::exchange(buffer, nullptr), nullptr);
    }
    const Clock::time_point done = now = Clock::now();
    times.push_back(done - start);
    while (now < done + own_work) now = Clock::now();
  }
  for (void* buffer : buffers) allocator.deallocate(buffer, nullptr);
  return times;
}

Times run(unsigned count, Clock::duration own_work) {
  const snug::Allocator allocator("backend:host");
  const Clock::time_point end = Clock::now() + measuring;
  std::vector<std::future<Times>> threads(count);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] { return work(allocator, own_work, end); });
  }
  Times all;
  for (auto& thread : threads) std::ranges::copy(thread.get(), std::back_inserter(all));
  return all;
}

}  // namespace

int main() try {
  fmt::print(
      "| own work, ns | threads | million calls a second | over one thread "
      "| slowest call in 1,000, µs |\n| --- | --- | --- | --- | --- |\n");
  for (const int nanoseconds : {0, 1000, 5000}) {
    double alone = 0;
    for (unsigned count = 1; count <= std::min(std::thread::hardware_concurrency(), 8U);
         count *= 2) {
      Times times = run(count, std::chrono::nanoseconds(nanoseconds));
      const auto slow = times.end() - 1 - std::ssize(times) / 1000;
      std::ranges::nth_element(times, slow);
      const double rate = static_cast<double>(times.size()) / 1e3 / measuring.count();
      if (count == 1) alone = rate;
      fmt::print("| {} | {} | {:.2f} | {:.2f} | {:.1f} |\n", nanoseconds, count, rate, rate / alone,
                 std::chrono::duration<double, std::micro>(*slow).count());
    }
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
