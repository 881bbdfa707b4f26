#pragma once

#include "features/spilling/uses.hpp"
#include "pages/relocator.hpp"

namespace snug::spilling {

// Pages that move as one. The driver charges for each page, so small ones are joined on the way.
struct Tile : Span {
  Arena* arena = nullptr;
  Location location = Location::device;
  bool joins = false;      // It has several pages.
  bool keeps_all = false;  // Its free memory is copied too.
  bool is_free = false;    // All of it, so it is released and not moved.
  bool can_lend = false;   // The same, or kept only for the sake of a buffer that was just freed.
  std::size_t wanted = 0;  // From 1 on, the order in which the launch names it.
  Time rest = 2 * long_rest;  // Until its next use, as expected.
};

// The pages of a heap that may move, and when each is likely to be used. Good for as long as the
// heap stays locked, and no page moves.
class Survey {
 public:
  // With `debug`, free memory holds a pattern.
  Survey(Heap& heap, const Uses& uses, const Uses::Named& named, bool debug);

  [[nodiscard]] const std::vector<Tile>& tiles() const { return tiles_; }
  // The device must be quiet, since this takes the unused views from pages that are to be joined.
  [[nodiscard]] Move prepare(const Tile& tile) const;
  [[nodiscard]] bool is_needed(Address view) const {
    return std::ranges::binary_search(needed_views_, view);
  }

 private:
  void find_kept(Heap& heap, const std::vector<Span>& freed);
  void add_tiles(Arena& arena, bool debug);
  void add_holes(const FreeSpace& space);
  [[nodiscard]] bool is_free(Span span) const;
  void rate_holes(std::size_t soon);
  void rate_buffers(const Uses& uses);
  void want(const Uses::Named& named);
  template <typename Visit>
  void for_each_tile(Span span, const Visit& visit);

  // All in the order of addresses.
  std::vector<Address> kept_pages_;  // Under the freed buffers that a launch may still read.
  std::vector<Address> needed_views_;
  std::vector<Tile> tiles_;
  std::vector<Span> holes_;
};

}  // namespace snug::spilling
