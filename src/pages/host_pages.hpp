#pragma once

#include <list>
#include <map>
#include <mutex>

#include "pages/mapping.hpp"

namespace snug {

// The host pages of one heap. Making one takes ten times as long as copying it, so those that come
// back are kept as spares. The limit covers the spares too.
class HostPages {
 public:
  struct Entry {
    PageHandle handle{};
    std::size_t size = 0;
    PageWindow window;
    Deadline spare_since;
  };
  using Entries = std::list<Entry>;

  HostPages(Memory& memory, std::size_t limit) : memory_(memory), limit_(limit) {}

  // Fails as out of memory at the limit.
  PageHandle take(std::size_t size);
  // Once it is mapped nowhere else. Cannot fail.
  void give(PageHandle page);
  // It stays open for as long as the page exists.
  Address window(PageHandle page);

  void release_spares();
  // The same in three steps for the spares that came back before `time`. The second is slow and
  // does without the heap's lock. The third must follow, whether or not that fails.
  void withdraw_spares(Deadline time);
  void release_withdrawn();
  void end_withdrawal();

  // How many there are of each size.
  [[nodiscard]] std::map<std::size_t, std::size_t> count_spares() const;
  [[nodiscard]] bool has_spares() const { return !spares_.empty(); }

 private:
  Entries::iterator add_spare(std::size_t size);
  void release_oldest_spare();
  void release(Entry& entry) const;

  Memory& memory_;
  const std::size_t limit_;
  std::size_t total_ = 0;
  Entries spares_;  // Oldest first.
  Entries used_;
  std::map<PageHandle, Entries::iterator> by_handle_;  // The used ones.
  std::mutex releasing_;                               // Guards what follows.
  Entries withdrawn_;
  std::size_t released_ = 0;  // Of those, and still among the total.
};

}  // namespace snug
