#include "pages/page_store.hpp"

#include <algorithm>
#include <atomic>

#include "base/check.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "pages/host_pages.hpp"

namespace snug {

void PageStore::add(std::span<const Span> spans, Zone zone,
                    const std::function<PageHandle()>& get) {
  sweep();
  loose_.reserve(spans.size());
  std::map<Address, Page> added;
  undo_on_failure(
      [&] {
        // Every page first: that is the call most likely to fail, and the cheapest to undo.
        std::size_t room = device_room();
        for (const Span& span : spans) {
          Page page{span, get ? get() : PageHandle{}, zone};
          get ? count(page) : provide(page, room);
          loose_.push_back(std::move(page));
        }
        for (Page& page : loose_) {
          show(page);
          added.emplace(page.address, page);
        }
      },
      [&] { sweep(); });
  for (const Page& page : loose_) usage_.tell(Change::mapped, page, zone);
  pages_.merge(added);
  loose_.clear();
}

// Without spilling, the budget and the driver have the say.
std::size_t PageStore::device_room() {
  return usage_.overflow().pages == nullptr ? unlimited : usage_.device_room(memory_->info().free);
}

// On the device if it can be.
void PageStore::provide(Page& page, std::size_t& room) {
  const bool may_spill = usage_.overflow_mode() == Overflow::Mode::one_request;
  std::optional<PageHandle> on_device;
  try {
    if (page.size <= room) on_device = memory_->create_page(page.size);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory || !may_spill) throw;
  }
  if (!on_device && !may_spill) {
    fail(Cause::out_of_memory, "the device has no room for a page of {}", format_size(page.size));
  }
  page.handle = on_device ? *on_device : usage_.overflow().pages->take(page.size);
  page.location = on_device ? Location::device : Location::host;
  if (on_device) room -= page.size;
  count(page);
}

void PageStore::count(const Page& page) {
  page.location == Location::host ? usage_.add_spilled(page.zone, page.size)
                                  : usage_.add_held(page.zone, page.size);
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
  page.views.emplace_back(Page::View{address})
      .mapping.show(memory_, {address, page.size}, page.handle);
}

void PageStore::wake_view(Address home, Address address) {
  Page& page = pages_.at(home);
  Page::View& view = *std::ranges::find(page.views, address, &Page::View::address);
  if (!planted("loan_in_a_dormant_view"))
    view.mapping.show(memory_, {address, page.size}, page.handle);
  view.dormant = false;
}

void PageStore::remove_view(Address home, Address address) {
  Page& page = pages_.at(home);
  const auto view = std::ranges::find(page.views, address, &Page::View::address);
  if (view == page.views.end()) return;
  view->mapping.hide(memory_, {address, page.size});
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
    std::size_t room = device_room();
    provide(page, room);
  }
  page.mapping.show(memory_, page, page.handle);
  if (!planted("wake_forgets_the_aliases")) show(page);
}

void PageStore::replace(Span run, std::optional<Backing>& fresh,
                        const std::function<bool(Address)>& needed) {
  const auto first = pages_.find(run.address);
  const auto end = pages_.lower_bound(run.end());
  reserve_discards(static_cast<std::size_t>(std::distance(first, end)));
  torn_ = hull_of(torn_, run);
  has_moved_ = true;
  for (auto it = first; it != end; ++it) hide(it->second);

  const Backing backing = std::exchange(fresh, {}).value_or(Backing{});
  Page moved{run, backing.handle, first->second.zone, backing.location, {}, backing.window};
  moved.views.swap(first->second.views);
  for (Page::View& view : moved.views) view.dormant = !needed(view.address);
  for (auto it = first; it != end; ++it) loose_.push_back(std::move(it->second));
  pages_.erase(std::next(first), end);
  count(first->second = std::move(moved));
  sweep();
}

void PageStore::mend() {
  // A page may have been released since.
  for (auto it = pages_.lower_bound(torn_.address); it != pages_.end() && it->first < torn_.end();
       ++it) {
    if (it->second.location != Location::nowhere) show(it->second);
  }
  torn_ = {};
}

void PageStore::show(Page& page) {
  page.mapping.show(memory_, page, page.handle);
  for (Page::View& view : page.views) {
    if (!view.dormant) view.mapping.show(memory_, {view.address, page.size}, page.handle);
  }
}

void PageStore::hide(Page& page) {
  if (!planted("page_released_under_an_alias")) {
    for (Page::View& view : page.views) view.mapping.hide(memory_, {view.address, page.size});
  }
  page.mapping.hide(memory_, page);
}

void PageStore::give_back(Page& page) {
  hide(page);
  if (page.location == Location::host) {
    usage_.overflow().pages->give(page.handle);
    usage_.remove_spilled(page.zone, page.size);
  } else if (page.location == Location::device) {
    const auto& adopt = usage_.overflow().adopt;
    if (!adopt || !adopt(page)) {
      page.window.close();
      memory_->release_page(page.handle, page.size);
    }
    usage_.remove_held(planted("page_leaves_the_wrong_zone") ? Zone::large : page.zone, page.size);
  }
  page.location = Location::nowhere;
  page.serial = 0;
}

}  // namespace snug
