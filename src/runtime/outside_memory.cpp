#include "runtime/outside_memory.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {

OutsideMemory& OutsideMemory::of(std::string_view backend) {
  static auto* const mutex = new std::mutex();
  static auto* const all = new std::map<std::string, OutsideMemory>();
  const std::scoped_lock lock(*mutex);
  return (*all)[std::string(backend)];
}

void OutsideMemory::add(Piece piece, std::uintptr_t key, const Owner& owner, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  Total& total = totals_[owner];
  Taken& taken = pieces_[{piece, key}];
  // What had this key went unseen, as when its context was destroyed.
  if (taken.size > 0) totals_.at(taken.owner).current -= taken.size;
  taken = {owner, size};
  total.current += size;
  total.peak = std::max(total.peak, total.current);
}

void OutsideMemory::retain_page(std::uintptr_t page) {
  const std::scoped_lock lock(mutex_);
  const auto found = pieces_.find({Piece::page, page});
  if (found != pieces_.end()) ++found->second.references;
}

void OutsideMemory::release(Piece piece, std::uintptr_t key) {
  const std::scoped_lock lock(mutex_);
  drop_reference({piece, key});
}

void OutsideMemory::drop_reference(const Key& key) {
  const auto found = pieces_.find(key);
  if (found == pieces_.end() || --found->second.references > 0) return;
  totals_.at(found->second.owner).current -= found->second.size;
  pieces_.erase(found);
}

void OutsideMemory::note_mapping(Address address, std::uintptr_t page) {
  const std::scoped_lock lock(mutex_);
  const auto found = pieces_.find({Piece::page, page});
  if (found != pieces_.end() && mappings_.emplace(address, page).second) ++found->second.references;
}

void OutsideMemory::end_mappings(Span span) {
  const std::scoped_lock lock(mutex_);
  auto mapping = mappings_.lower_bound(span.address);
  for (; mapping != mappings_.end() && mapping->first < span.end();
       mapping = mappings_.erase(mapping)) {
    drop_reference({Piece::page, mapping->second});
  }
}

void OutsideMemory::end_allocations(int device) {
  const std::scoped_lock lock(mutex_);
  for (auto next = pieces_.begin(); next != pieces_.end();) {
    const auto& [key, taken] = *next++;
    if (key.first == Piece::allocation && taken.owner.device == device) drop_reference(Key(key));
  }
}

void OutsideMemory::add_pool(const void* pool, const Owner& owner,
                             std::function<std::size_t(Figure)> ask) {
  const std::scoped_lock lock(mutex_);
  pools_.try_emplace(pool, Pool{owner, std::move(ask)});
  has_pools_ = true;
}

void OutsideMemory::remove_pool(const void* pool) {
  const std::scoped_lock lock(mutex_);
  const auto entry = pools_.extract(pool);
  if (!entry) return;
  Total& total = totals_[entry.mapped().owner];
  total.peak = std::max(total.peak, total.current + entry.mapped().ask(Figure::peak));
}

void OutsideMemory::ask_pools() {
  const std::scoped_lock lock(mutex_);
  for (auto& [handle, pool] : pools_) {
    report_on_failure([&, &each = pool] { each.last = each.ask(Figure::current); });
  }
}

std::map<std::string, std::size_t> OutsideMemory::by_library(
    int device, Figure figure, const std::function<std::size_t(const Pool&)>& size_of) const {
  std::map<std::string, std::size_t> bytes;
  for (const auto& [owner, total] : totals_) {
    if (owner.device != device) continue;
    bytes[owner.library] = figure == Figure::peak ? total.peak : total.current;
  }
  for (const auto& [handle, pool] : pools_) {
    if (pool.owner.device != device) continue;
    report_on_failure([&, &each = pool] { bytes[each.owner.library] += size_of(each); });
  }
  return bytes;
}

std::optional<std::map<std::string, std::size_t>> OutsideMemory::last_known(int device) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return {};
  return by_library(device, Figure::current, &Pool::last);
}

std::string OutsideMemory::describe(int device, Figure figure) {
  std::unique_lock lock(mutex_);
  const auto bytes = by_library(device, figure, [&](const Pool& pool) { return pool.ask(figure); });
  lock.unlock();
  std::vector<std::pair<std::string, std::size_t>> largest(bytes.begin(), bytes.end());
  std::ranges::sort(largest, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  constexpr std::size_t most_named = 5;
  largest.resize(std::min(largest.size(), most_named));
  std::string text;
  for (const auto& [library, size] : largest) {
    if (size == 0) break;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", quote(library), format_size(size));
  }
  return text;
}

}  // namespace snug
