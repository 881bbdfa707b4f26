#pragma once

#include <set>

#include "order/own_stream.hpp"
#include "pages/page_store.hpp"

namespace snug {

// Takes the memory from under a store's pages, and puts new memory there later. It goes in batches,
// so that the driver's calls on one are hidden behind the copies of the next.
//
// After any failure, the contents of each batch are either in its pages or in the copy, and
// `move_in` brings them back. No queued work may use the pages, and none may be added, for as long
// as the mover exists. Pages may be discarded once `move_out` has been tried, after `finish`.
class Mover {
 public:
  // The contents of `kept`, which is sorted, are saved. No page will cross one of the `borders`.
  Mover(PageStore& pages, Device& device, const std::vector<Span>& kept, std::set<Address> borders);

  // Of the pinned memory that `move_out` and `move_in` need for the copy.
  [[nodiscard]] std::size_t copy_size() const { return copy_size_; }
  void move_out(Address copy);
  // Waits for the copies that a failure has left running.
  void finish() { stream_.finish(); }
  // What `move_in` will take from the driver.
  [[nodiscard]] std::size_t lacking() const;
  void move_in(Address copy);
  // Whether or not `move_in` failed. The copy is still good.
  void undo_move_in();

 private:
  struct Piece : Span {
    std::size_t offset = 0;  // In the copy.
  };

  struct Batch {
    std::vector<Address> pages;
    std::vector<Piece> pieces;
  };

  void join_small_pages();
  void restore(const Piece& piece, Address copy, StreamHandle stream);

  PageStore& pages_;
  Device& device_;
  OwnStream stream_{device_.streams()};
  std::set<Address> borders_;
  std::vector<Batch> batches_;
  std::size_t copy_size_ = 0;
  std::size_t saved_ = 0;  // The batches below this are in the copy.
};

}  // namespace snug
