#pragma once

#include <list>

#include "placement/paged/holes.hpp"
#include "placement/strategy.hpp"

namespace snug {

// A further range of addresses, in which scattered pages are mapped side by side.
struct Alias : Span {
  // Addresses of the alias that show the pages at `home`.
  struct View : Span {
    Address home = 0;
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
  Aliases(const Shared& shared, PageStore& pages) : shared_(shared), pages_(pages) {}

  std::optional<Offer> find(const Holes& holes, const Need& need);
  // Maps the pages under `spans`, as picked from `holes` for the need, side by side.
  Offer add(const std::vector<Span>& spans, const Holes& holes, const Need& need);

  // The alias that holds an address, or null.
  [[nodiscard]] Alias* around(Address address) const;

  // Maps the views under a loan that a move has left dormant.
  void wake(const Alias& alias, Span loan);
  void lend(Alias& alias);
  static void take_back(Alias& alias, Mark mark);

  // Unmaps every view of these idle pages, which are sorted from the highest address down.
  void remove_views(const std::vector<Span>& pages);
  void remove_idle();
  // Removes them all, idle or not.
  void clear();

  // Whether the next new alias would push out old ones.
  [[nodiscard]] bool crowded() const;
  [[nodiscard]] std::size_t mappings() const { return mappings_; }
  [[nodiscard]] const std::list<Alias>& all() const { return aliases_; }

 private:
  using Position = std::list<Alias>::iterator;

  // The least recently lent first.
  std::vector<Position> idle();
  void remove(Position alias);

  const Shared& shared_;
  PageStore& pages_;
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
