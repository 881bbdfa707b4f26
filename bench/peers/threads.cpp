#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "measures.hpp"
#include "peers.hpp"

namespace snug::bench {
namespace {

constexpr std::size_t thread_count = 8;
constexpr std::size_t buffers_per_thread = 64;
constexpr std::chrono::milliseconds warming(400);
constexpr std::chrono::milliseconds measuring(600);

enum class Phase : std::uint8_t { warm_up, measure, stop };

struct Buffer {
  std::size_t slot = 0;
  std::size_t size = 0;
  void* pointer = nullptr;
};

// Sizes are spread evenly over the powers of two.
std::vector<Buffer> plan(std::size_t seed, std::size_t largest) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> power(8, std::log2(static_cast<double>(largest)));
  std::vector<Buffer> requests(std::size_t{1} << 16);
  for (Buffer& request : requests) {
    request = {random() % buffers_per_thread, static_cast<std::size_t>(std::exp2(power(random)))};
  }
  return requests;
}

// Replaces its buffers at random. Returns the calls that it made while they were counted.
std::size_t work(Peer& peer, cudaStream_t stream, const std::vector<Buffer>& requests,
                 const std::atomic<Phase>& phase) {
  check(cudaSetDevice(0));
  std::vector<Buffer> live(buffers_per_thread);
  std::size_t calls = 0;
  for (std::size_t i = 0; phase != Phase::stop; i = i + 1 < requests.size() ? i + 1 : 0) {
    Buffer& buffer = live[requests[i].slot];
    if (buffer.pointer != nullptr) peer.free(buffer.pointer, buffer.size, stream);
    buffer = requests[i];
    buffer.pointer = peer.allocate(buffer.size, stream);
    if (buffer.pointer == nullptr) fail(Cause::out_of_memory, "the card is full");
    if (phase == Phase::measure) calls += 2;
  }
  for (const Buffer& buffer : live) {
    if (buffer.pointer != nullptr) peer.free(buffer.pointer, buffer.size, stream);
  }
  return calls;
}

nlohmann::json throughput(std::string_view name, const CudaStreams& streams, std::size_t largest) {
  const std::unique_ptr<Peer> peer = open_peer(name, streams);
  std::atomic<Phase> phase = Phase::warm_up;
  std::vector<std::future<std::size_t>> threads;
  for (std::size_t i = 1; i <= thread_count; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i, requests = plan(i, largest)] {
      return work(*peer, streams[i], requests, phase);
    }));
  }
  std::this_thread::sleep_for(warming);
  const auto start = std::chrono::steady_clock::now();
  phase = Phase::measure;
  std::this_thread::sleep_for(measuring);
  phase = Phase::stop;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  double calls = 0;
  double fewest = HUGE_VAL;
  for (auto& thread : threads) {
    const auto made = static_cast<double>(thread.get());
    calls += made;
    fewest = std::min(fewest, made);
  }
  check(cudaDeviceSynchronize());
  return {{"million_calls_per_s", calls / seconds.count() / 1e6},
          {"slowest_share", fewest * thread_count / calls}};
}

}  // namespace

nlohmann::json measure_threads(std::string_view name) {
  const CudaStreams streams = make_streams(1 + thread_count);
  return {{"small", throughput(name, streams, mib)},
          {"mixed", throughput(name, streams, 32 * mib)}};
}

}  // namespace snug::bench
