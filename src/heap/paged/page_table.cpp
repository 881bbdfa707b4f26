#include "heap/paged/page_table.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace snug {

void PageTable::add(std::span<const Span> spans, Zone zone) {
  sweep();
  loose_.reserve(spans.size());
  std::map<Address, Page> added;
  undo_on_failure(
      [&] {
        // Every page first: that is the call most likely to fail, and the cheapest to undo.
        for (const Span& span : spans) {
          loose_.push_back({span, memory_->create_page(span.size), zone, true, false});
          account_.add_held(zone, span.size);
        }
        for (Page& page : loose_) {
          memory_->map(page.address, page.size, page.handle);
          page.mapped = true;
          memory_->set_access(page.address, page.size);
          added.emplace(page.address, page);
        }
      },
      [&] { sweep(); });
  for (const Page& page : loose_) account_.tell(Change::mapped, page, zone);
  pages_.merge(added);
  loose_.clear();
}

void PageTable::discard(const Page& page) {
  const Page& loose = loose_.emplace_back(page);
  pages_.erase(loose.address);
  account_.tell(Change::unmapped, loose, loose.zone);
}

void PageTable::sweep() {
  for (; !loose_.empty(); loose_.pop_back()) give_back(loose_.back());
}

void PageTable::give_back(Page& page) {
  if (page.mapped) memory_->unmap(page.address, page.size);
  page.mapped = false;
  if (!page.held) return;
  memory_->release_page(page.handle, page.size);
  page.held = false;
  account_.remove_held(page.zone, page.size);
}

void PageTable::refill(Address address) {
  Page& page = pages_.at(address);
  if (!page.held) {
    page.handle = memory_->create_page(page.size);
    page.held = true;
    account_.add_held(page.zone, page.size);
  }
  if (!page.mapped) memory_->map(address, page.size, page.handle);
  page.mapped = true;
  memory_->set_access(address, page.size);
}

}  // namespace snug
