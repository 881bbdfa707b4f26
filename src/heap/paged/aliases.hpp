#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "heap/paged/holes.hpp"
#include "heap/stream_order.hpp"

namespace snug {

// A further range of addresses, in which scattered pages are mapped side by side.
struct Alias : Span {
  // Addresses of the alias that show the pages at `home`.
  struct View : Span {
    Address home = 0;
    bool mapped = true;  // Unless the arena is asleep.
  };

  std::vector<View> views;     // One per mapping.
  std::vector<View> segments;  // The usable views, joined where their homes are adjacent too.
  std::vector<Mark> uses;      // Queued work may use the alias until these have passed.
  std::size_t loans = 0;
  std::uint64_t last_lent = 0;
};

// Free memory that an alias shows as one stretch.
struct Offer {
  struct Part : Span {
    Block* hole = nullptr;
  };

  Alias* alias = nullptr;
  Address address = 0;
  std::vector<Part> parts;
};

// The aliases of one device. They stay mapped after use, so a job that repeats finds the ones it
// needs and stops calling the driver.
class Aliases {
 public:
  Aliases(CountedMemory memory, const PageTable& pages, const StreamOrder& order,
          const Account& account)
      : memory_(memory), pages_(pages), order_(order), account_(account) {}

  std::optional<Offer> find(const Holes& holes, const Need& need);
  // Maps the pages under `spans`, as picked from `holes` for the need, side by side.
  Offer add(const std::vector<Span>& spans, const Holes& holes, const Need& need);

  // The alias that holds an address, or null.
  Alias* around(Address address);
  [[nodiscard]] const Alias* around(Address address) const;

  void lend(Alias& alias);
  void take_back(Address address, Mark mark);

  // Unmaps every view of these idle pages, which are sorted from the highest address down.
  void unmap_pages(const std::vector<Page>& pages);
  void remove_idle();
  // Removes them all, idle or not.
  void clear();

  // For sleep: unmaps every view, and maps them again. After a failure, either may be called again.
  void hide();
  void show();

  [[nodiscard]] bool crowded() const;
  [[nodiscard]] std::size_t mappings() const { return mappings_; }
  [[nodiscard]] const std::list<Alias>& all() const { return aliases_; }

 private:
  using Position = std::list<Alias>::iterator;

  // The least recently lent first.
  std::vector<Position> idle();
  void remove(Position alias);

  CountedMemory memory_;
  const PageTable& pages_;
  const StreamOrder& order_;
  const Account& account_;
  std::list<Alias> aliases_;  // Oldest first.
  std::map<Address, Position> by_address_;
  std::size_t mappings_ = 0;
  struct {
    std::size_t mappings = 0;
    std::size_t aliases = 0;
  } evict_at_;
  std::uint64_t lendings_ = 0;
};

}  // namespace snug
