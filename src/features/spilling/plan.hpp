// Chooses which tiles move. Pure arithmetic.
#pragma once

#include "features/spilling/survey.hpp"

namespace snug::spilling {

struct Wish {
  std::map<std::size_t, std::size_t> host_spares;  // How many there are of each size.
  std::size_t room = 0;                            // That the device has.
  std::size_t room_left = 0;                       // That it is to have afterwards.
  const Arena* lender = nullptr;                   // Its free pages count as room, and stay.
  std::size_t batch = 0;     // Tiles that are not wanted yet come in more readily up to this.
  bool growing = false;      // They get no room, since the job is about to need that.
  bool spares_live = false;  // Only free memory makes way for them.
};

struct Plan {
  [[nodiscard]] bool empty() const { return out.empty() && in.empty(); }

  std::vector<const Tile*> out;  // The free ones are released, wherever they lie.
  std::vector<const Tile*> in;
};

// The wanted tiles come in, and then those that will be used soonest. Those that will be used last
// go out. If live tiles are spared, those that are wanted later make way for those wanted sooner.
Plan choose(const std::vector<Tile>& tiles, const Wish& wish);

// The rest of the tile that would go out first, or zero.
Time longest_rest(const std::vector<Tile>& tiles);

}  // namespace snug::spilling
