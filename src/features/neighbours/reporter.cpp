#include "features/neighbours/reporter.hpp"

#include "runtime/outside_memory.hpp"
#include "runtime/unasked_release.hpp"

namespace snug::neighbours {
namespace {

void keep_largest(const std::vector<Share>& all, std::span<Share> kept) {
  std::ranges::fill(kept, Share{});
  std::ranges::partial_sort_copy(all, kept, std::greater{}, &Share::bytes, &Share::bytes);
}

// What the heaps of one device add up to.
struct Tally {
  void add(const HeapLock& heap) {
    const Stats& stats = heap->stats;
    if (is_pinned(heap.owner.kind())) {
      figures.pinned += stats.held.all.current();
      return;
    }
    figures.live += stats.live.all.current();
    figures.cached += stats.cached();
    figures.pending += stats.pending();
    figures.held += stats.held.all.current();
    figures.spilled += stats.spilled.current();
    figures.shortages += stats.counts.shortages;
    figures.out_of_memory += stats.counts.out_of_memory;
    is_crowded = is_crowded || heap->overflow.mode == Overflow::Mode::moving;
    heap->arenas.for_each([&](const Arena& arena) { add(arena); });
    if (!heap->stacks) return;
    for (const LineShare& share : heap->stacks->lines()) lines[share.line] += share.bytes;
  }

  void add(const Arena& arena) {
    const Usage& usage = arena.usage;
    const std::size_t asleep = arena.asleep() ? usage.allocated : 0;
    figures.sleeping += asleep;
    const std::size_t on_device = usage.held() - usage.spilled();
    const std::size_t cache =
        may_release_unasked(arena) ? std::min(on_device, usage.held() - usage.allocated) : 0;
    offer.cache += cache;
    offer.live += usage.spill != Spill::never && !arena.asleep() ? on_device - cache : 0;
    if (arena.plan.tag.empty()) return;
    Share& tag = tags[arena.plan.tag];
    tag = {{arena.plan.tag}, tag.bytes + usage.allocated, tag.asleep + asleep};
  }

  Figures figures;
  Offer offer;
  std::map<std::string, Share> tags;
  std::map<const Frame*, std::size_t> lines;
  bool is_crowded = false;
};

}  // namespace

Reporter::Reporter(Runtime& runtime, int index, std::string_view identity)
    : runtime_(runtime), index_(index) {
  Device& device = runtime.backend->device(index);
  answer_.backend = {runtime.backend->name()};
  answer_.identity = identity;
  answer_.device_name = {device.name()};
  answer_.index = static_cast<std::uint64_t>(index);
  answer_.total = std::min(device.memory(Kind::device).info().total, max_bytes);
}

const Answer& Reporter::look() {
  const bool is_fresh = look_at_heaps();
  if (is_fresh) looked_at_ = Clock::now();
  if (runtime_.backend->has_driver()) look_outside();
  const auto age = std::chrono::ceil<milliseconds>(Clock::now() - looked_at_);
  answer_.age_ms = is_fresh ? 0 : static_cast<std::uint64_t>(age.count());
  return answer_;
}

bool Reporter::look_at_heaps() {
  Tally tally;
  for (const Kind kind : kinds) {
    LockedHeap* locked = runtime_.heaps.find(index_, kind);
    if (locked == nullptr) continue;
    HeapLock heap(*locked, std::defer_lock);
    if (lock_by(heap, Clock::now() + glance)) {
      tally.add(heap);
    } else if (is_pinned(kind)) {
      tally.figures.pinned = std::max(tally.figures.pinned, answer_.figures.pinned);
    } else {
      return false;
    }
  }
  tally.figures.outside = answer_.figures.outside;
  answer_.figures = tally.figures;
  answer_.offer = tally.offer;
  is_crowded_ = tally.is_crowded;
  std::vector<Share> tags;
  tags.reserve(tally.tags.size());
  for (const auto& [name, tag] : tally.tags) tags.push_back(tag);
  keep_largest(tags, answer_.tags);
  std::vector<Share> lines;
  lines.reserve(tally.lines.size());
  for (const auto& [line, bytes] : tally.lines) lines.push_back({{short_name_of(*line)}, bytes});
  keep_largest(lines, answer_.lines);
  return true;
}

void Reporter::look_outside() {
  const auto takers = OutsideMemory::of(runtime_.backend->name()).last_known(index_);
  if (!takers) return;
  std::vector<Share> libraries;
  answer_.figures.outside = 0;
  for (const auto& [library, bytes] : *takers) {
    if (bytes > 0) libraries.push_back({{library}, bytes});
    answer_.figures.outside += bytes;
  }
  keep_largest(libraries, answer_.libraries);
}

void Reporter::sample() {
  look();
  auto& history = answer_.history;
  if (answer_.samples == history.size()) {
    std::ranges::rotate(history, history.begin() + 1);
    --answer_.samples;
  }
  history.at(answer_.samples++) = {answer_.figures.live, answer_.figures.held};
}

}  // namespace snug::neighbours
