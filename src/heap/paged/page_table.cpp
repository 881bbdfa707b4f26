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
          loose_.push_back({.page = {span, memory_->create_page(span.size), zone}});
          held_.add(zone, span.size);
        }
        for (auto& [page, mapped] : loose_) {
          memory_->map(page.address, page.size, page.handle);
          mapped = true;
          memory_->set_access(page.address, page.size);
          added.emplace(page.address, page);
        }
      },
      [&] { sweep(); });
  pages_.merge(added);
  loose_.clear();
}

void PageTable::discard(const Page& page) {
  loose_.push_back({page, true});
  pages_.erase(loose_.back().page.address);
}

void PageTable::sweep() {
  for (; !loose_.empty(); loose_.pop_back()) {
    auto& [page, mapped] = loose_.back();
    if (mapped) memory_->unmap(page.address, page.size);
    mapped = false;
    memory_->release_page(page.handle, page.size);
    held_.remove(page.zone, page.size);
  }
}

std::size_t PageTable::discarded_bytes() const {
  std::size_t bytes = 0;
  for (const Loose& each : loose_) bytes += each.page.size;
  return bytes;
}

}  // namespace snug
