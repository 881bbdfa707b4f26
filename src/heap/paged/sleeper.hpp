#pragma once

#include <cstddef>
#include <vector>

#include "heap/paged/aliases.hpp"

namespace snug {

// Takes the pages from under an arena's addresses, and puts new ones there later. It goes in
// batches, so that the driver's calls on one are hidden behind the copies of the next.
//
// After any failure, the contents of each batch are either in its pages or in the store, and `wake`
// brings them back. No queued work may use the arena, and nothing may be allocated from it, from
// `plan` until `forget`.
class Sleeper {
 public:
  Sleeper(const FreeSpace& space, PageTable& pages, Aliases& aliases)
      : space_(space), pages_(pages), aliases_(aliases) {}

  // Returns the size of the store that `sleep` and `wake` need: pinned memory, for the contents.
  std::size_t plan(bool keep_contents);
  void sleep(Address store, Device& device);
  // What `wake` will take from the driver.
  [[nodiscard]] std::size_t lacking() const;
  void wake(Address store, Device& device);
  // Goes back to sleep after `wake`, whether or not that failed. The store is still good.
  void undo_wake();
  void forget();

 private:
  struct Piece : Span {
    std::size_t offset = 0;  // In the store.
  };

  struct Batch {
    std::vector<Address> pages;
    std::vector<Piece> pieces;
  };

  [[nodiscard]] std::vector<Span> occupied() const;
  void join_small_pages();

  const FreeSpace& space_;
  PageTable& pages_;
  Aliases& aliases_;
  std::vector<Batch> batches_;
  std::size_t saved_ = 0;  // The batches below this are in the store.
};

}  // namespace snug
