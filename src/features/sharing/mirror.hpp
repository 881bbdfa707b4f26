#pragma once

#include <chrono>
#include <map>

#include "features/sharing/protocol.hpp"
#include "pages/page_store.hpp"

namespace snug::sharing {

// One address range of another process, with those of its pages that have been imported, each at
// the same offset. So buffers that share a page share its mapping, and a page that is sent again
// soon is still there. The pages are in their owner's statistics, not in ours.
class Mirror {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // The destructor gives nothing back. `drop_unused` does.
  Mirror(Memory& memory, Span theirs) : memory_(memory), theirs_(theirs) {}

  [[nodiscard]] bool has(const SharedPage& page) const;
  // Replaces whatever the owner had there before, which no open buffer can be using.
  void add(const SharedPage& page, int descriptor);
  // Opens all pages, present and future, to a further device.
  void grant(int peer);
  [[nodiscard]] Address address_of(Address theirs) const {
    return base_ + theirs - theirs_.address;
  }

  void use(const SharedPage& page) { ++entries_.at(page.address).users; }
  // No queued work may be using the page through that buffer.
  void end_use(Address page, Time now);
  // Unmaps the pages that have not been used since `time`. True once nothing is left.
  bool drop_unused(Time time);

 private:
  struct Entry {
    SharedPage page;
    std::size_t users = 0;
    Time last_use;
  };
  using Position = std::map<Address, Entry>::iterator;

  Position drop(Position entry);

  Memory& memory_;
  const Span theirs_;
  Address base_ = 0;
  HeapWide uncounted_;
  Usage usage_{no_pool, uncounted_};
  PageStore pages_{{memory_, usage_.counts()}, usage_};
  std::map<Address, Entry> entries_;  // By the owner's address.
  std::vector<int> peers_;
};

}  // namespace snug::sharing
