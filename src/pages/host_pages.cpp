#include "pages/host_pages.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {

PageHandle HostPages::take(std::size_t size) {
  end_withdrawal();  // Those spares count against the limit and the host until they are gone.
  const auto newest = std::ranges::find(spares_.rbegin(), spares_.rend(), size, &Entry::size);
  const auto spare = newest != spares_.rend() ? std::prev(newest.base()) : add_spare(size);
  by_handle_.emplace(spare->handle, spare);
  used_.splice(used_.end(), spares_, spare);
  return spare->handle;
}

HostPages::Entries::iterator HostPages::add_spare(std::size_t size) {
  while (total_ + size > limit_ && has_spares()) release_oldest_spare();
  if (total_ + size > limit_) {
    fail(Cause::out_of_memory, "the spill setting allows {} of host memory", format_size(limit_));
  }
  Entries fresh(1);
  Entry& entry = fresh.front();
  for (entry.size = size;; release_oldest_spare()) {
    try {
      entry.handle = memory_.create_host_page(size);
      break;
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory || !has_spares()) throw;
    }
  }
  total_ += size;
  spares_.splice(spares_.end(), fresh);
  return std::prev(spares_.end());
}

void HostPages::give(PageHandle page) {
  const auto entry = by_handle_.extract(page).mapped();
  entry->spare_since = Deadline::clock::now();
  spares_.splice(spares_.end(), used_, entry);
}

Address HostPages::window(PageHandle page) {
  Entry& entry = *by_handle_.at(page);
  return entry.window.open(memory_, page, entry.size);
}

std::map<std::size_t, std::size_t> HostPages::count_spares() const {
  std::map<std::size_t, std::size_t> counts;
  for (const Entry& spare : spares_) ++counts[spare.size];
  return counts;
}

void HostPages::release_spares() {
  while (has_spares()) release_oldest_spare();
}

void HostPages::release_oldest_spare() {
  release(spares_.front());
  total_ -= spares_.front().size;
  spares_.pop_front();
}

void HostPages::release(Entry& entry) const {
  entry.window.close();
  memory_.release_host_page(entry.handle, entry.size);
}

void HostPages::withdraw_spares(Deadline time) {
  const std::scoped_lock lock(releasing_);
  while (has_spares() && spares_.front().spare_since < time) {
    withdrawn_.splice(withdrawn_.end(), spares_, spares_.begin());
  }
}

void HostPages::release_withdrawn() {
  const std::scoped_lock lock(releasing_);
  for (; !withdrawn_.empty(); withdrawn_.pop_front()) {
    release(withdrawn_.front());
    released_ += withdrawn_.front().size;
  }
}

void HostPages::end_withdrawal() {
  const std::scoped_lock lock(releasing_);
  total_ -= std::exchange(released_, 0);
  spares_.splice(spares_.begin(), withdrawn_);
}

}  // namespace snug
