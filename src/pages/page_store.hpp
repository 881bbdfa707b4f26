#pragma once

#include <map>
#include <span>

#include "core/counted_memory.hpp"
#include "core/usage.hpp"
#include "pages/mapping.hpp"

namespace snug {

// Where a page's memory lies. A page of a sleeping arena is only a place.
enum class Location : std::uint8_t { device, host, nowhere };

// The span is the page's home address.
struct Page : Span {
  // A further address that shows the page.
  struct View {
    Address address = 0;
    PageMapping mapping;
    bool dormant = false;  // A move has left it unmapped, since no buffer lay there.
  };

  PageHandle handle{};
  Zone zone = Zone::large;
  Location location = Location::device;
  PageMapping mapping;
  PageWindow window;  // Of device memory that a move has filled. It stays open for the next.
  std::vector<View> views;
  std::size_t pins = 0;      // By other processes, which have mapped it too.
  std::uint64_t serial = 0;  // Of its memory, from its first export on. Zero before.
  bool exposed = false;      // A library has asked the driver for its memory, so it never moves.
};

// Memory that is under no page yet.
struct Backing {
  PageHandle handle{};
  Location location = Location::device;
  std::size_t size = 0;
  PageWindow window;
};

// The pages of one arena, and the only code that maps and unmaps. Its counts stay exact whichever
// driver call fails. It does not check that memory is idle.
class PageStore {
 public:
  PageStore(CountedMemory memory, Usage& usage) : memory_(memory), usage_(usage) {}

  // Maps a page for each span, or for none. The pages are new, unless `get` gives them.
  void add(std::span<const Span> spans, Zone zone, const std::function<PageHandle()>& get = {});
  // Takes a page without views out of the store, for `sweep` to release.
  void discard(Address home);
  // So that this many discards cannot fail. `add` does the same for its pages.
  void reserve_discards(std::size_t count) { loose_.reserve(loose_.size() + count); }
  // Releases the discarded pages. Those it cannot release stay held, for the next try.
  void sweep();
  // Discards and releases them all.
  void clear();

  // If adding fails, the view must still be removed.
  void add_view(Address home, Address address);
  void remove_view(Address home, Address address);

  // Before a buffer uses a view.
  void wake_view(Address home, Address address);
  [[nodiscard]] bool may_have_dormant_views() const { return has_moved_; }

  // Gives the page a serial, unless it has one.
  const Page& pin(Address home);
  void unpin(Address home) { --pages_.at(home).pins; }
  void expose(Address home) { pages_.at(home).exposed = true; }

  // Gives back a page's memory but keeps its place and its views, and puts new memory there. After
  // a failure, either may be called again.
  void vacate(Address home) { give_back(pages_.at(home)); }
  void refill(Address home);
  // Makes one place of two vacant ones that touch, and have no views.
  void join(Address lower, Address upper) {
    pages_.at(lower).size += pages_.extract(upper).mapped().size;
  }

  // Puts other memory under a run of pages, which become one; only a single page may have views.
  // `fresh` is emptied once the store has taken it over. The views that are not `needed` become
  // dormant. The addresses then show nothing until `show_replaced` or `mend` has succeeded, and
  // after a failure some may not either.
  void replace(Span run, std::optional<Backing>& fresh,
               const std::function<bool(Address view)>& needed);
  void show_replaced(Address home) { show(pages_.at(home)); }
  [[nodiscard]] bool is_torn() const { return torn_.size > 0; }
  void mend();

  // The page that holds an address, which must be backed.
  [[nodiscard]] const Page& at(Address address) const {
    return std::prev(pages_.upper_bound(address))->second;
  }

  // Visits the pages that overlap a backed span, in order.
  template <typename Visit>
  void for_each(Span span, const Visit& visit) const {
    if (span.size == 0) return;
    auto it = std::prev(pages_.upper_bound(span.address));
    for (; it != pages_.end() && it->first < span.end(); ++it) visit(it->second);
  }

  [[nodiscard]] const std::map<Address, Page>& pages() const { return pages_; }
  [[nodiscard]] const std::vector<Page>& discarded() const { return loose_; }

 private:
  std::size_t device_room();
  void provide(Page& page, std::size_t& room);
  void count(const Page& page);
  void show(Page& page);
  void hide(Page& page);
  void give_back(Page& page);

  CountedMemory memory_;
  Usage& usage_;
  std::map<Address, Page> pages_;
  std::vector<Page> loose_;  // On their way in or out.
  Span torn_;
  bool has_moved_ = false;
};

}  // namespace snug
