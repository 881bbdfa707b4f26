#include "pages/page_store.hpp"

#include <algorithm>
#include <atomic>

#include "base/check.hpp"
#include "base/error.hpp"

namespace snug {

void PageStore::add(std::span<const Span> spans, Zone zone,
                    const std::function<PageHandle()>& get) {
  sweep();
  loose_.reserve(spans.size());
  std::map<Address, Page> added;
  undo_on_failure(
      [&] {
        // Every page first: that is the call most likely to fail, and the cheapest to undo.
        for (const Span& span : spans) {
          loose_.push_back({span, get ? get() : memory_->create_page(span.size), zone});
          usage_.add_held(zone, span.size);
        }
        for (Page& page : loose_) {
          show(page, page.address, page.mapped);
          added.emplace(page.address, page);
        }
      },
      [&] { sweep(); });
  for (const Page& page : loose_) usage_.tell(Change::mapped, page, zone);
  pages_.merge(added);
  loose_.clear();
}

void PageStore::discard(Address home) {
  const Page& page = loose_.emplace_back(std::move(pages_.at(home)));
  pages_.erase(home);
  usage_.tell(Change::unmapped, page, page.zone);
}

void PageStore::sweep() {
  for (; !loose_.empty(); loose_.pop_back()) give_back(loose_.back());
}

void PageStore::clear() {
  for (sweep(); !pages_.empty(); sweep()) discard(pages_.begin()->first);
}

void PageStore::add_view(Address home, Address address) {
  Page& page = pages_.at(home);
  show(page, address, page.views.emplace_back(Page::View{address}).mapped);
}

void PageStore::remove_view(Address home, Address address) {
  Page& page = pages_.at(home);
  const auto view = std::ranges::find(page.views, address, &Page::View::address);
  if (view == page.views.end()) return;
  hide(page, address, view->mapped);
  page.views.erase(view);
}

const Page& PageStore::pin(Address home) {
  static std::atomic<std::uint64_t> last_serial = 0;
  Page& page = pages_.at(home);
  if (page.serial == 0) page.serial = ++last_serial;
  ++page.pins;
  return page;
}

void PageStore::refill(Address home) {
  Page& page = pages_.at(home);
  if (page.location == Location::nowhere) {
    page.handle = memory_->create_page(page.size);
    page.location = Location::device;
    usage_.add_held(page.zone, page.size);
  }
  show(page, home, page.mapped);
  if (planted("wake_forgets_the_aliases")) return;
  for (Page::View& view : page.views) show(page, view.address, view.mapped);
}

void PageStore::show(const Page& page, Address address, bool& mapped) {
  if (!mapped) memory_->map(address, page.size, page.handle);
  mapped = true;
  memory_->set_access(address, page.size);
}

void PageStore::hide(const Page& page, Address address, bool& mapped) {
  if (mapped) memory_->unmap(address, page.size);
  mapped = false;
}

void PageStore::give_back(Page& page) {
  if (!planted("page_released_under_an_alias")) {
    for (Page::View& view : page.views) hide(page, view.address, view.mapped);
  }
  hide(page, page.address, page.mapped);
  if (page.location == Location::nowhere) return;
  memory_->release_page(page.handle, page.size);
  page.location = Location::nowhere;
  page.serial = 0;
  usage_.remove_held(planted("page_leaves_the_wrong_zone") ? Zone::large : page.zone, page.size);
}

}  // namespace snug
