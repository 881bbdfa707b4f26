#include "placement/paged/aliases.hpp"

#include <set>

namespace snug {
namespace {

std::vector<Alias::View> joined(const std::vector<Alias::View>& views) {
  std::vector<Alias::View> segments;
  for (const Alias::View& view : views) {
    Alias::View* last = segments.empty() ? nullptr : &segments.back();
    if (last != nullptr && last->end() == view.address && last->home + last->size == view.home) {
      last->size += view.size;
    } else {
      segments.push_back(view);
    }
  }
  return segments;
}

// Looks for the first free stretch of the alias that holds the need.
bool match(Alias& alias, const Holes& holes, const Need& need, Offer& offer) {
  Address reached = 0;
  bool found = false;
  for (const Alias::View& segment : alias.segments) {
    holes.for_each_within({segment.home, segment.size}, [&](Block* hole, Span free) {
      if (found) return;
      const Address begin = segment.address + (free.address - segment.home);
      if (begin != reached) {
        offer.address = align_up(begin, need.alignment);
        offer.parts.clear();
      }
      reached = begin + free.size;
      const Address from = std::max(begin, offer.address);
      const Address to = std::min(reached, offer.address + need.size);
      if (from < to) offer.parts.push_back({{free.address + (from - begin), to - from}, hole});
      found = to == offer.address + need.size;
    });
    if (found) return true;
  }
  return false;
}

}  // namespace

// Oldest first, not most recent: the same free space then always gets the same answer, which keeps
// the layout of a repeating job from drifting into new aliases.
std::optional<Offer> Aliases::find(const Holes& holes, const Need& need) {
  Offer offer;
  // There are more only while the rest are lent or busy.
  const auto count = static_cast<std::ptrdiff_t>(std::min(aliases_.size(), tuning::most_aliases));
  for (auto alias = std::prev(aliases_.end(), count); alias != aliases_.end(); ++alias) {
    offer.alias = &*alias;
    if (alias->size >= need.size && match(*alias, holes, need, offer)) return offer;
  }
  return {};
}

Offer Aliases::add(const std::vector<Span>& spans, const Holes& holes, const Need& need) {
  if (crowded() && (mappings_ >= evict_at_.mappings || aliases_.size() >= evict_at_.aliases)) {
    for (const Position old : idle()) {
      if (crowded()) remove(old);
    }
    // If none could go, looking again at once would only cost more and more.
    if (crowded()) evict_at_ = {mappings_ * 9 / 8, aliases_.size() * 9 / 8};
  }
  std::vector<const Page*> pages;
  std::list<Alias> node(1);
  Alias& alias = node.front();
  for (const Span& span : spans) {
    pages_.for_each(span, [&](const Page& page) {
      pages.push_back(&page);
      alias.size += page.size;
    });
  }
  alias.views.reserve(pages.size());
  alias.address = shared_.memory->reserve(alias.size);
  const auto position = node.begin();
  aliases_.splice(aliases_.end(), node);
  undo_on_failure(
      [&] {
        by_address_.emplace(alias.address, position);
        Address at = alias.address;
        for (const Page* page : pages) {
          alias.views.push_back({{at, page->size}, page->address});
          ++mappings_;
          pages_.add_view(page->address, at);
          at += page->size;
        }
        alias.segments = joined(alias.views);
      },
      [&] { remove(position); });
  Offer offer{.alias = &alias, .address = 0, .parts = {}};
  SNUG_CHECK(match(alias, holes, need, offer));
  return offer;
}

Alias* Aliases::around(Address address) const {
  const auto above = by_address_.upper_bound(address);
  if (above == by_address_.begin()) return nullptr;
  Alias& alias = *std::prev(above)->second;
  return address < alias.end() ? &alias : nullptr;
}

void Aliases::wake(const Alias& alias, Span loan) {
  if (!pages_.may_have_dormant_views()) return;
  for (const Alias::View& view : alias.views) {
    if (view.overlaps(loan)) pages_.wake_view(view.home, view.address);
  }
}

void Aliases::lend(Alias& alias) {
  std::erase_if(alias.uses, [&](Mark mark) { return shared_.order.passed(mark); });
  // Room for a mark from every loan, so that taking one back cannot fail.
  alias.uses.reserve(alias.uses.size() + alias.loans + 1);
  ++alias.loans;
  alias.last_lent = ++lendings_;
}

void Aliases::take_back(Alias& alias, Mark mark) {
  --alias.loans;
  const auto same = std::ranges::find(alias.uses, mark.timeline, &Mark::timeline);
  if (same == alias.uses.end()) {
    alias.uses.push_back(mark);
  } else {
    *same = later(*same, mark);
  }
}

// The rest of an alias may well be lent or busy. But whatever used an idle page has finished,
// through whichever view it went.
void Aliases::remove_views(const std::vector<Span>& pages) {
  std::set<Address> touched;
  for (const Span& page : pages) {
    for (const auto& view : pages_.at(page.address).views)
      touched.insert(around(view.address)->address);
  }
  for (const Address address : touched) {
    const Position alias = by_address_.at(address);
    const bool usable = !std::exchange(alias->segments, {}).empty();
    for (auto view = alias->views.end(); view != alias->views.begin();) {
      --view;
      if (!std::ranges::binary_search(pages, view->home, std::greater{}, &Span::address)) continue;
      pages_.remove_view(view->home, view->address);
      view = alias->views.erase(view);
      --mappings_;
    }
    if (usable) alias->segments = joined(alias->views);
    if (alias->views.empty()) remove(alias);
  }
}

bool Aliases::crowded() const {
  return aliases_.size() >= tuning::most_aliases ||
         mappings_ >= tuning::base_mappings + (tuning::mappings_per_page * pages_.pages().size());
}

std::vector<Aliases::Position> Aliases::idle() {
  std::vector<Position> found;
  if (shared_.usage.pinned()) return found;
  const auto passed = [&](Mark mark) {
    return planted("busy_alias_unmapped") || shared_.order.passed(mark);
  };
  for (auto it = aliases_.begin(); it != aliases_.end(); ++it) {
    if (it->loans == 0 && std::ranges::all_of(it->uses, passed)) found.push_back(it);
  }
  std::ranges::sort(found, {}, [](Position alias) { return alias->last_lent; });
  return found;
}

void Aliases::remove_idle() {
  for (const Position alias : idle()) remove(alias);
}

void Aliases::clear() {
  while (!aliases_.empty()) remove(aliases_.begin());
}

// If a call fails, what is left of the alias has no segments, and is removed later.
void Aliases::remove(Position alias) {
  alias->segments.clear();
  for (; !alias->views.empty(); alias->views.pop_back()) {
    pages_.remove_view(alias->views.back().home, alias->views.back().address);
    --mappings_;
  }
  shared_.memory->unreserve(alias->address, alias->size);
  by_address_.erase(alias->address);
  aliases_.erase(alias);
  evict_at_ = {};
}

}  // namespace snug
