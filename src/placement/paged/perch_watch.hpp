#pragma once

#include "core/block.hpp"
#include "placement/tuning.hpp"

namespace snug {

inline bool is_in_use(const Block& block) {
  return block.state != BlockState::free && block.state != BlockState::gap;
}

// The far larger block in use that a need would lie on if it took the start of `place`, or null. If
// that block is a temporary and the need lives on, the need cuts the temporary's hole off from the
// free end of the heap.
inline const Block* perch_of(const Need& need, const Block* place, bool loading = false) {
  if (need.zone == Zone::small) return nullptr;
  for (std::size_t steps = 0; place != nullptr && !is_in_use(*place); place = place->before) {
    if (++steps > tuning::steps_to_perch) return nullptr;
  }
  if (place == nullptr) return nullptr;
  const bool across =
      loading && need.size < tuning::medium_size && place->size >= tuning::medium_size;
  const bool larger =
      place->size / (across ? tuning::annex_ratio_across : tuning::annex_ratio) >= need.size;
  return larger ? place : nullptr;
}

// Finds out whether a job's smaller blocks outlive their perches, by watching the last few.
class PerchWatch {
 public:
  void watch(const Block& block, const Block& perch, Tick now) {
    for (Pair& pair : pairs_) {
      pair.block.forget_if_freed();
      pair.perch.forget_if_freed();
    }
    pairs_.at(count_++ % pairs_.size()) = {Sighting(block), Sighting(perch), now};
  }

  // Whether they have lately turned out to be temporaries, which had better stay with the rest.
  bool blocks_die_young(Tick now) {
    const auto died_young = [&](const Pair& pair) {
      return pair.is_recent(now) && !pair.block.lives();
    };
    if (std::ranges::any_of(pairs_, died_young))
      closed_until_ = now + tuning::frees_with_annex_closed;
    return now < closed_until_;
  }

  // Whether the perch has outlasted so many blocks that it is no temporary. Otherwise all that
  // follows one large weight would go to the annex, and be mixed again there.
  [[nodiscard]] bool has_lasted(const Block& perch) const {
    const auto same = [&](const Pair& pair) { return pair.perch.is(perch); };
    return std::ranges::count_if(pairs_, same) >=
           static_cast<std::ptrdiff_t>(tuning::blocks_per_perch);
  }

  // Pairs from long ago are gone whichever lived longer, so they leave the verdict as it is.
  bool blocks_outlive_perches(Tick now) {
    const auto outlives = [](const Pair& pair) {
      return pair.block.lives() && !pair.perch.lives();
    };
    const auto recent = [&](const Pair& pair) { return pair.is_recent(now); };
    verdict_ =
        std::ranges::any_of(pairs_, outlives) || (verdict_ && std::ranges::none_of(pairs_, recent));
    return verdict_ && !blocks_die_young(now);
  }

 private:
  // Nodes last as long as the arena, but serve again once their block is freed.
  class Sighting {
   public:
    Sighting() = default;
    explicit Sighting(const Block& block) : node_(&block) { block.watched = true; }

    [[nodiscard]] bool lives() const { return node_ != nullptr && node_->watched; }
    [[nodiscard]] bool is(const Block& block) const { return node_ == &block && lives(); }
    // Before any block is watched anew, since that may have the same node.
    void forget_if_freed() { node_ = lives() ? node_ : nullptr; }

   private:
    const Block* node_ = nullptr;
  };

  struct Pair {
    Sighting block;
    Sighting perch;
    std::optional<Tick> seen_at;

    [[nodiscard]] bool is_recent(Tick now) const {
      return seen_at && now - *seen_at < tuning::frees_of_a_short_life;
    }
  };

  std::array<Pair, tuning::perches_watched> pairs_;
  std::size_t count_ = 0;
  Tick closed_until_ = 0;
  bool verdict_ = false;
};

}  // namespace snug
