// Where spilling stops: at a move's deadline, at the host's limit, and when room returns.
#include "gpu/spilling/support.hpp"

namespace snug::gpu {
namespace {

// Buffers of a sixteenth of the hard limit each, and a stream that works on them.
struct Crowd {
  [[nodiscard]] std::size_t size() const { return heap.limit / 16; }

  void add(void* memory) { checker.fill(buffers.emplace_back(memory, size()), stream); }

  void exceed_the_limit() {
    while (buffers.size() < 28) add(allocate_plain(size()));
    require(heap.stats().spilled.current > 0, "buffers beyond the hard limit spill");
  }

  // The oldest, which got device pages.
  void free_first(std::ptrdiff_t number) {
    const auto end = buffers.begin() + number;
    for (auto each = buffers.begin(); each != end; ++each) must(cudaFree(each->words));
    buffers.erase(buffers.begin(), end);
  }

  // Each buffer in turn gets many launches in a row, so that it is worth moving.
  template <typename Condition>
  void work_until(const std::string& claim, std::size_t most, Condition holds) {
    constexpr std::size_t in_a_row = 16;
    std::size_t launches = 0;
    for (; launches < most && !holds(heap.stats()); ++launches) {
      checker.rewrite(buffers[launches / in_a_row % buffers.size()], stream);
      if (launches % in_a_row == 0) must(cudaStreamSynchronize(stream));
    }
    count("launches until " + claim, launches);
    checker.require_no_findings();
    require(holds(heap.stats()), claim);
  }

  void require_whole() { checker.require_whole(buffers, stream); }

  HookedHeap heap;
  Checker checker;
  cudaStream_t stream = make_stream();
  std::vector<Patterned> buffers;
};

void waiting_kernel() {
  Crowd crowd;
  crowd.exceed_the_limit();
  Patterned awaited(allocate_plain(crowd.size()), crowd.size());
  crowd.checker.fill(awaited, crowd.stream);
  Word** mailbox = mapped_on_host<Word*>();
  cudaStream_t waiting = make_stream();
  crowd.work_until("pages move", 2000, [](const snug_stats& now) { return now.moves > 0; });
  must(cudaDeviceSynchronize());

  crowd.checker.rewrite(awaited, waiting, mailbox);
  const snug_stats before = crowd.heap.stats();
  crowd.work_until("a move times out", 2000, [&](const snug_stats& now) {
    return now.moves_timed_out > before.moves_timed_out;
  });
  require(cudaStreamQuery(waiting) == cudaErrorNotReady,
          "the launch returned while the kernel was still waiting");
  require(crowd.heap.stats().moves == before.moves, "nothing moves under a running kernel");

  post(*mailbox, awaited.words);
  must(cudaDeviceSynchronize());
  crowd.buffers.push_back(awaited);
  crowd.require_whole();
  crowd.work_until("pages move again", 20'000,
                   [&](const snug_stats& now) { return now.moves > before.moves; });
  crowd.require_whole();
}

// It needs a spill setting of at most the hard limit.
void host_limit() {
  Crowd crowd;
  void* memory = nullptr;
  cudaError_t error = cudaSuccess;
  while (crowd.buffers.size() <= 32 && (error = cudaMalloc(&memory, crowd.size())) == cudaSuccess) {
    crowd.add(memory);
  }
  require(error == cudaErrorMemoryAllocation, "cudaMalloc runs out of memory at the host's limit");
  require(cudaGetLastError() == error && cudaGetLastError() == cudaSuccess, "the error clears");
  require(crowd.buffers.size() * crowd.size() > crowd.heap.limit, "more fits than the hard limit");
  require(cudaMallocAsync(&memory, 4 * crowd.size(), crowd.stream) == cudaErrorMemoryAllocation,
          "cudaMallocAsync runs out of memory too");
  static_cast<void>(cudaGetLastError());

  // These launches want moves, for which neither side has a page to spare.
  for (Patterned& buffer : crowd.buffers) {
    for (int pass = 0; pass < 16; ++pass) crowd.checker.rewrite(buffer, crowd.stream);
  }
  crowd.require_whole();
  crowd.free_first(4);
  crowd.add(allocate_plain(crowd.size()));
  crowd.require_whole();
}

void require_return(Crowd& crowd) {
  crowd.work_until("nothing is spilled", 10'000,
                   [](const snug_stats& now) { return now.spilled.current == 0; });
  crowd.require_whole();
}

void room_after_frees() {
  Crowd crowd;
  crowd.exceed_the_limit();
  crowd.free_first(18);
  require_return(crowd);
}

void room_after_a_higher_limit() {
  Crowd crowd;
  crowd.exceed_the_limit();
  succeed(snug_set_hard_limit(crowd.heap.allocator, 0, 3 * crowd.heap.limit, nullptr));
  require_return(crowd);
}

}  // namespace

Cases limit_cases() {
  return {{"waiting_kernel", waiting_kernel},
          {"host_limit", host_limit},
          {"room_after_frees", room_after_frees},
          {"room_after_a_higher_limit", room_after_a_higher_limit}};
}

}  // namespace snug::gpu
