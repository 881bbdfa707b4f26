#pragma once

#include "features/spilling/rhythm.hpp"
#include "heap/walks.hpp"

namespace snug::spilling {

// How many of a block's bytes lie on the host.
std::size_t spilled_bytes_of(const Block& block);

// Which of a heap's buffers the launches name, and when. Under the heap's lock.
class Uses {
 public:
  struct Buffer {
    const Block* block = nullptr;
    Rhythm rhythm;
    std::size_t spilled = 0;  // As of `counted_at`.
    std::uint64_t counted_at = 0;
    std::uint64_t found_at = 0;
  };

  // What one launch names.
  struct Named {
    [[nodiscard]] bool empty() const { return buffers.empty() && graph_pools.empty(); }

    std::vector<Buffer*> buffers;  // Each once, in the launch's order.
    // Programs get away with freeing a temporary just before the launch that reads it.
    std::vector<Span> freed;
    std::vector<const Arena*> graph_pools;
  };

  explicit Uses(Heap& heap) : heap_(heap) {}

  // It observes the heap from `start` to `stop`, which closes the fast path.
  void start();
  void stop();

  // Good until the next call, or any change to the heap.
  const Named& find(const Launch& launch);
  // Lately, and since the last allocation. Any other allocator would have left their bytes as they
  // were.
  [[nodiscard]] std::vector<Span> just_freed() const {
    return freed_since(frees_before_allocation_);
  }
  // What the next launch may name of the freed buffers.
  [[nodiscard]] Named freed_since_launch() const {
    return {.freed = freed_since(frees_before_launch_)};
  }
  // From the first to the second, no free is forgotten. Empty if one had to be.
  void remember_frees() { remembered_.emplace(); }
  std::optional<std::vector<Span>> take_remembered() { return std::exchange(remembered_, {}); }
  void note(const Named& named);
  // Until its next use, as expected.
  [[nodiscard]] Time rest_of(const Buffer& buffer) const { return buffer.rhythm.rest(now_, turn_); }
  [[nodiscard]] Time rest_of(const Arena& graph_pool) const;
  std::size_t spilled_bytes(Buffer& buffer) const;

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] const std::map<Address, Buffer>& buffers() const { return buffers_; }
  // The most allocated bytes since this was last asked.
  std::size_t take_peak() { return std::exchange(peak_, heap_.stats.allocated.all.current()); }

 private:
  struct Freed : Span {
    Time when = 0;
  };

  [[nodiscard]] Observers::Key key() const { return {0, to_address(this)}; }
  void observe(const HeapEvent& event);
  void add(const Block& block, Time born);
  [[nodiscard]] std::vector<Span> freed_since(std::size_t first) const;
  void find_freed(Address word, Launch::Kind kind);

  Heap& heap_;
  Time now_ = age_of_unseen;
  std::map<Address, Buffer> buffers_;
  std::map<PoolId, Rhythm> graph_pools_;
  Turn turn_;
  Span bounds_;  // Of all buffers so far. Most words lie outside.
  std::array<Freed, frees_remembered> freed_{};
  std::optional<std::vector<Span>> remembered_;
  std::size_t frees_ = 0;
  std::size_t frees_before_allocation_ = 0;
  std::size_t frees_before_launch_ = 0;
  std::size_t peak_ = 0;
  std::uint64_t layout_ = 1;
  std::uint64_t searches_ = 0;
  Named named_;
};

}  // namespace snug::spilling
