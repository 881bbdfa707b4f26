#pragma once

#include <set>
#include "backend/backend.hpp"
#include "runtime/address_book.hpp"

namespace snug {

// A heap's memory, with what has to hold for all of it whenever it was mapped: it is in the address
// book, open to the heap's peers, and wired up to the limit. Guarded by the heap's lock.
class TrackedMemory final : public Memory {
 public:
  TrackedMemory(Memory& memory, AddressBook& book, LockedHeap& owner)
      : memory_(memory), book_(book), owner_(owner) {}

  Address allocate(std::size_t size) override;
  void release(Address address, std::size_t size) override;
  Address reserve(std::size_t size) override;
  void unreserve(Address address, std::size_t size) override;
  void set_access(Address address, std::size_t size) override;
  void unmap(Address address, std::size_t size) override;

  [[nodiscard]] MemoryTraits traits() const override { return memory_.traits(); }
  MemoryInfo info() override { return memory_.info(); }
  PageHandle create_page(std::size_t size) override { return memory_.create_page(size); }
  void release_page(PageHandle page, std::size_t size) override {
    memory_.release_page(page, size);
  }
  void map(Address address, std::size_t size, PageHandle page) override {
    memory_.map(address, size, page);
  }

  void add_peer(int peer);
  [[nodiscard]] bool has_peers() const { return !peers_.empty(); }
  std::set<int> enabled_peers;  // Those that reach plain allocations too.

  [[nodiscard]] bool has_allocations() const;  // Plain ones.
  // A reset destroys them, and the driver may give their addresses to others at once. So they count
  // as lost from before the call, unless it is refused. Releasing a lost one calls no driver.
  void begin_reset();
  void end_reset(bool happened);
  // Those that waited for a reset's outcome. One that fails is kept for the next call. True if any
  // is done.
  bool finish_releases();
  // Other heaps may take their addresses from now on.
  void yield_lost_addresses();
  [[nodiscard]] bool has_lost_any() const { return !lost_.empty(); }

  [[nodiscard]] std::size_t wired() const { return wired_; }
  [[nodiscard]] std::size_t wired_limit() const { return wired_limit_; }
  // Returns the old value.
  std::size_t set_wired_limit(std::size_t limit);

 private:
  enum class Loss : std::uint8_t { expected, certain };
  struct Piece {
    std::size_t size = 0;
    bool plain = false;
    bool wired = false;
  };

  void try_to_wire(Address address, Piece& piece);
  void forget(Address address);

  Memory& memory_;
  AddressBook& book_;
  LockedHeap& owner_;
  std::map<Address, Piece> pieces_;  // The usable mappings and allocations.
  std::map<Address, Loss> lost_;
  std::vector<Span> released_in_reset_;  // Its outcome tells whether the driver still has them.
  std::vector<int> peers_;
  std::size_t wired_ = 0;
  std::size_t wired_limit_ = 0;
};

}  // namespace snug
