#include "features/sharing/mirror.hpp"

namespace snug::sharing {

bool Mirror::has(const SharedPage& page) const {
  const auto found = entries_.find(page.address);
  return found != entries_.end() && found->second.page == page;
}

void Mirror::add(const SharedPage& page, int descriptor) {
  const Span span{page.address, page.size};
  if (!theirs_.contains(span)) fail(Cause::driver, "its owner has sent a page out of range");
  auto old = entries_.lower_bound(span.address);
  if (old != entries_.begin()) --old;
  while (old != entries_.end() && old->first < span.end()) {
    const bool overlaps = span.overlaps({old->first, old->second.page.size});
    if (overlaps && old->second.users > 0) fail(Cause::driver, "its owner has moved an open page");
    old = overlaps ? drop(old) : std::next(old);
  }
  if (base_ == 0) base_ = memory_.reserve(theirs_.size);
  const Span ours{address_of(span.address), span.size};
  // Until the page is usable, the entry matches none of the owner's.
  Entry& entry = entries_[span.address] = {.page = {page.address, page.size, 0}};
  pages_.add(std::array{ours}, Zone::large,
             [&] { return memory_.import_page(descriptor, span.size); });
  for (const int peer : peers_) memory_.grant(ours.address, ours.size, peer);
  entry = {.page = page, .last_use = Time::clock::now()};
}

void Mirror::grant(int peer) {
  if (std::ranges::find(peers_, peer) != peers_.end()) return;
  for (const auto& [address, page] : pages_.pages()) memory_.grant(address, page.size, peer);
  peers_.push_back(peer);
}

void Mirror::end_use(Address page, Time now) {
  Entry& entry = entries_.at(page);
  --entry.users;
  entry.last_use = now;
}

bool Mirror::drop_unused(Time time) {
  for (auto it = entries_.begin(); it != entries_.end();) {
    it = it->second.users == 0 && it->second.last_use <= time ? drop(it) : std::next(it);
  }
  pages_.sweep();
  if (!entries_.empty()) return false;
  if (base_ != 0) memory_.unreserve(base_, theirs_.size);
  base_ = 0;
  return true;
}

// The store unmaps the page before it adds another.
Mirror::Position Mirror::drop(Position entry) {
  const Address ours = address_of(entry->first);
  pages_.reserve_discards(1);
  if (pages_.pages().contains(ours)) pages_.discard(ours);
  return entries_.erase(entry);
}

}  // namespace snug::sharing
