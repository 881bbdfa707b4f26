#pragma once

#include <map>

#include "heap/arena.hpp"

namespace snug {

class Poison;

// The arenas of a heap: one for each pool that it has met, and the main one.
class Arenas {
 public:
  // There is poison only with the `debug` setting.
  Arenas(HeapWide& heap, Memory& memory, StreamOrder& order, StrategyName strategy,
         const Poison* poison);

  // Null before `add`, and again once a released pool is empty.
  Arena* find(PoolId pool);
  Arena& add(const ArenaPlan& plan);
  // The arena of a request's pool. Fails unless it is open.
  Arena& open_for(const Request& request);
  // From its first capture on, a pool's addresses are pinned.
  static void pin_for_graphs(Arena& arena);
  [[nodiscard]] bool have_quarantines() const { return poison_ != nullptr; }

  template <typename Visit>
  void for_each(const Visit& visit) {
    for (auto& [pool, arena] : pools) visit(arena);
    visit(main);
  }

  // Cached and pending bytes, apart from those that a pool has to keep.
  [[nodiscard]] std::size_t kept() const;
  // What sleeping pools hold, which is nothing unless a wake is under way.
  [[nodiscard]] std::size_t waking() const;
  // Releases idle memory until at most `keep` bytes are cached.
  void release(std::size_t keep, Release how);
  // Releases `wanted` bytes if it can, though none of `spared`.
  void release_bytes(std::size_t wanted, Release how, const Arena* spared);
  // Releases the idle pages that lie on the host.
  void release_spilled();
  // Releases what is idle in one pool, and removes it if it was released and is empty.
  void release_all_of(PoolId pool);
  // Releases what is idle in released pools, and removes those that are empty.
  void drain_released();
  // As in Strategy.
  void close();

  Arena main;
  std::map<PoolId, Arena> pools;

 private:
  void equip(Arena& arena);
  void drain(Arena& arena);
  void finish_closing();

  HeapWide& heap_;
  Memory& memory_;
  StreamOrder& order_;
  const Poison* poison_;
  std::uint64_t added_ = 0;
  std::map<PoolId, Arena> closing_;  // Empty ones, until the driver has taken their addresses back.
};

}  // namespace snug
