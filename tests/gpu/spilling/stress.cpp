// Threads verify and rewrite twice the hard limit, by every route to memory, while pages move.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <random>
#include <thread>

#include "gpu/spilling/transfers.hpp"

namespace snug::gpu {
namespace {

using namespace std::chrono_literals;

constexpr unsigned user_count = 4;
constexpr std::size_t slot_count = 24;
constexpr std::size_t scratch_bytes = 4 * mib;

struct Stress {
  HookedHeap heap;
  Checker checker;
  std::atomic<bool> stop = false;
  std::atomic<bool> ask_for_moves = false;
  std::atomic<std::size_t> operations = 0;
  std::atomic<std::size_t> replays_across_moves = 0;
};

struct Slot : Patterned {
  bool ordered = false;  // From cudaMallocAsync.
  cudaGraphExec_t graph = nullptr;
  std::uint64_t moves_at_capture = 0;
};

// One thread's buffers. Its work is in one order, which passes from stream to stream.
class User {
 public:
  User(Stress& stress, unsigned seed) : stress_(stress), checker_(stress.checker), random_(seed) {}

  void run() {
    for (std::size_t index = 0; index < slot_count; ++index) allocate(index);
    for (std::size_t turn = 0; !stress_.stop; ++turn, ++stress_.operations) {
      // Mostly a few buffers, which change as time goes on.
      const std::size_t among = below(4) == 0 ? slot_count : 6;
      operate(((turn / 32) + below(among)) % slot_count);
      checker_.require_no_findings();
    }
    for (std::size_t index = 0; index < slot_count; ++index) release(index);
    must(cudaStreamSynchronize(stream_));
  }

 private:
  // Such a buffer's address is in device memory, and is never an argument of any work.
  static bool is_hidden(std::size_t index) { return index % 4 == 3; }

  std::size_t below(std::size_t bound) { return random_() % bound; }

  Word* const* place_of(std::size_t index) { return is_hidden(index) ? table_ + index : nullptr; }

  void operate(std::size_t index) {
    Slot& slot = slots_[index];
    const std::size_t choice = below(24);
    const bool named = !is_hidden(index);
    if (choice == 0) {
      change_stream();
    } else if (choice == 1) {
      check_attributes(slot);
    } else if (choice == 2) {
      rewrite_by_mailbox(slot);
    } else if (choice == 3) {
      release(index);
      allocate(index);
    } else if (choice == 4 && stress_.ask_for_moves) {
      ask_for_move(slot);
    } else if (choice == 5 && named) {
      write_value(slot);
    } else if (choice >= 6 && choice < 10 && named) {
      replay(slot);
    } else if (choice >= 10 && choice < 14 && named && slot.size() >= row_bytes) {
      save_set_restore(slot);
    } else {
      checker_.rewrite(slot, stream_, place_of(index));
    }
  }

  void allocate(std::size_t index) {
    // Eight large buffers for each of four threads, of a sixteenth of the limit on average.
    const std::size_t large = stress_.heap.limit / 32;
    const std::array sizes{large + below(2 * large), below(4 * mib), below(mib / 16)};
    const std::size_t size = ((sizes[index % 3] / sizeof(Word)) + 1) * sizeof(Word);
    const bool ordered = below(2) == 0;
    Slot& slot = slots_[index];
    slot = {{ordered ? allocate_on(stream_, size) : allocate_plain(size), size}, ordered};
    // The source is pageable, so it has been read when the call returns.
    must(cudaMemcpyAsync(static_cast<void*>(table_ + index), static_cast<void*>(&slot.words),
                         sizeof(Word*), cudaMemcpyHostToDevice, stream_));
    checker_.fill(slot, stream_, place_of(index));
  }

  void release(std::size_t index) {
    Slot& slot = slots_[index];
    checker_.rewrite(slot, stream_, place_of(index));
    if (slot.graph != nullptr) must(cudaGraphExecDestroy(slot.graph));
    must(slot.ordered ? cudaFreeAsync(slot.words, stream_) : cudaFree(slot.words));
  }

  void change_stream() {
    cudaStream_t next = streams_[below(streams_.size())];
    order_after(stream_, next);
    stream_ = next;
  }

  void check_attributes(const Slot& slot) {
    static const auto get_attribute = SNUG_DRIVER(cuPointerGetAttribute);
    for (const std::size_t index : {std::size_t{0}, below(slot.count), slot.count - 1}) {
      Word* word = slot.words + index;
      cudaPointerAttributes found{};
      must(cudaPointerGetAttributes(&found, word));
      require(found.type == cudaMemoryTypeDevice && found.device == 0 &&
                  found.devicePointer == word && found.hostPointer == nullptr,
              "the runtime says that every buffer is device memory");
      unsigned type = 0;
      must(get_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(word)));
      require(type == CU_MEMORYTYPE_DEVICE, "the driver says that every buffer is device memory");
    }
  }

  // No call shows the hooks which buffer the kernel will use, nor when.
  void rewrite_by_mailbox(Slot& slot) {
    must(cudaStreamSynchronize(stream_));
    post(*mailbox_, nullptr);
    checker_.rewrite(slot, stream_, mailbox_);
    std::this_thread::sleep_for(std::chrono::microseconds(below(2000)));
    post(*mailbox_, slot.words);
  }

  void ask_for_move(const Slot& slot) const {
    const void* pointer = slot.words;
    // The driver serves a plain allocation that is made while another thread is capturing.
    snug_pointer_info info{.struct_size = sizeof(snug_pointer_info)};
    succeed(snug_get_pointer_info(stress_.heap.allocator, pointer, &info));
    if (info.owned == 0) return;
    const snug_status status = snug_make_resident(stress_.heap.allocator, 0, &pointer, 1);
    if (status != SNUG_ERROR_UNSUPPORTED) succeed(status);  // Another thread may be capturing.
  }

  void write_word(Word* word, Word value) {
    static const auto write = SNUG_DRIVER(cuStreamWriteValue32);
    must(write(stream_, address_of(word), value, 0));
  }

  void expect_all(Word* words, std::size_t count, Word value) {
    checker_.run({.words = words, .count = count, .seed = value, .stride = 0, .write = false},
                 stream_);
  }

  void write_value(const Slot& slot) {
    const std::size_t index = below(slot.count);
    write_word(slot.words + index, ~slot.at(index));
    expect_all(slot.words + index, 1, ~slot.at(index));
    write_word(slot.words + index, slot.at(index));
  }

  // Copies some rows to device, pinned or pageable memory, overwrites them, and copies them back.
  void save_set_restore(const Slot& slot) {
    constexpr std::size_t row_words = row_bytes / sizeof(Word);
    const std::size_t rows = 1 + below(std::min(slot.size(), scratch_bytes) / row_bytes);
    const std::size_t count = rows * row_words;
    // Aligned as a pitched allocation's rows would be.
    const std::size_t first = below(slot.count - count + 1) / 128 * 128;
    Word* part = slot.words + first;
    Word* saved = std::array{scratch_, pinned_, pageable_.data()}[below(3)];
    const bool on_host = saved != scratch_;

    copy_rows(below(copy_ways), saved, part, rows,
              on_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice, stream_);
    const auto byte = static_cast<std::uint8_t>(random_());
    expect_all(part, count, set_rows(below(set_ways), part, byte, rows, stream_));
    if (on_host) {
      must(cudaStreamSynchronize(stream_));
      std::size_t same = 0;
      while (same < count && saved[same] == slot.at(first + same)) ++same;
      require(same == count, "a copy to the host has every word right");
    }
    copy_rows(below(copy_ways), part, saved, rows,
              on_host ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice, stream_);
  }

  // The graph rewrites the buffer, and verifies a copy of its start.
  void capture(Slot& slot) {
    const std::size_t size = std::min(slot.size(), scratch_bytes);
    must(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    checker_.run({.words = slot.words, .count = slot.count, .seed_at = seed_}, stream_);
    must(cudaMemsetAsync(scratch_, 0, size, stream_));
    must(cudaMemcpyAsync(scratch_, slot.words, size, cudaMemcpyDeviceToDevice, stream_));
    checker_.run({.words = scratch_, .count = size / sizeof(Word), .seed = 1, .seed_at = seed_},
                 stream_);
    cudaGraph_t graph = nullptr;
    must(cudaStreamEndCapture(stream_, &graph));
    // The driver looks at the nodes' addresses again in each of these calls.
    cudaGraph_t clone = nullptr;
    cudaGraph_t parent = nullptr;
    cudaGraphNode_t child = nullptr;
    must(cudaGraphClone(&clone, graph));
    must(cudaGraphCreate(&parent, 0));
    must(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, clone));
    const bool nested = below(2) == 0;
    must(cudaGraphInstantiate(&slot.graph, nested ? parent : graph, 0));
    for (cudaGraph_t each : {parent, clone, graph}) must(cudaGraphDestroy(each));
    slot.moves_at_capture = stress_.heap.stats().moves;
  }

  void replay(Slot& slot) {
    if (slot.graph == nullptr) capture(slot);
    write_word(seed_, slot.seed++);
    must(cudaGraphLaunch(slot.graph, stream_));
    if (stress_.heap.stats().moves > slot.moves_at_capture) ++stress_.replays_across_moves;
  }

  Stress& stress_;
  const Checker& checker_;
  std::mt19937_64 random_;
  std::array<cudaStream_t, 3> streams_{make_stream(), make_stream(), make_stream()};
  cudaStream_t stream_ = streams_[0];
  std::array<Slot, slot_count> slots_;
  Word** table_ = reinterpret_cast<Word**>(allocate_plain(slot_count * sizeof(Word*)));
  Word* seed_ = reinterpret_cast<Word*>(allocate_plain(sizeof(Word)));
  Word* scratch_ = reinterpret_cast<Word*>(allocate_plain(scratch_bytes));
  Word** mailbox_ = mapped_on_host<Word*>();
  Word* pinned_ = mapped_on_host<Word>(scratch_bytes / sizeof(Word));
  std::vector<Word> pageable_ = std::vector<Word>(scratch_bytes / sizeof(Word));
};

constexpr std::uint64_t least_moves = 10;

// Waits that long, and on a slow machine for as long as it takes to do enough. Returns the moves.
std::uint64_t watch(const Stress& stress, std::chrono::duration<double> time) {
  constexpr std::size_t enough_operations = 10'000;
  const auto end = std::chrono::steady_clock::now() + time;
  const std::size_t most = stress.operations + enough_operations;
  const std::uint64_t before = stress.heap.stats().moves;
  const auto moves = [&] { return stress.heap.stats().moves - before; };
  const auto too_little = [&] { return moves() < least_moves || stress.replays_across_moves == 0; };
  while (!stress.stop &&
         (std::chrono::steady_clock::now() < end || (too_little() && stress.operations < most))) {
    std::this_thread::sleep_for(20ms);
  }
  return moves();
}

void stress_all() {
  const char* seconds = std::getenv("SNUG_STRESS_SECONDS");
  const std::chrono::duration<double> time(seconds != nullptr ? std::stod(seconds) : 5);
  Stress stress;
  std::vector<User> users;
  users.reserve(user_count);
  for (unsigned seed = 0; seed < user_count; ++seed) users.emplace_back(stress, seed);
  std::vector<std::future<void>> threads;
  threads.reserve(user_count);
  for (User& user : users) {
    threads.push_back(std::async(std::launch::async, [&] {
      try {
        user.run();
      } catch (const std::exception& error) {
        // At once, since the first error may cause others, or leave a capture open.
        std::fprintf(stderr, "%s\n", error.what());
        stress.stop = true;
        throw;
      }
    }));
  }
  const std::uint64_t by_launches = watch(stress, time * 0.75);
  stress.ask_for_moves = true;
  const std::uint64_t with_requests = watch(stress, time * 0.25);
  stress.stop = true;
  count("operations", stress.operations);
  count("moves by launches alone", by_launches);
  count("replays across moves", stress.replays_across_moves);
  for (std::future<void>& thread : threads) thread.get();

  stress.checker.require_no_findings();
  const snug_stats stats = stress.heap.stats();
  require(stats.all.held.peak <= stress.heap.limit, "device memory stays within the hard limit");
  require(stats.spilled.peak >= stress.heap.limit / 2, "much of the data spilled");
  require(by_launches >= least_moves && with_requests >= least_moves, "enough pages moved");
  require(stress.replays_across_moves > 0, "a graph was replayed after a move");
}

}  // namespace

Cases stress_cases() {
  return {{"stress", stress_all}};
}

}  // namespace snug::gpu
