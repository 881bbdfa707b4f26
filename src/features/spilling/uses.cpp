#include "features/spilling/uses.hpp"

namespace snug::spilling {

std::size_t spilled_bytes_of(const Block& block) {
  if (block.arena->usage.spilled() == 0) return 0;
  std::size_t bytes = 0;
  for_each_home(block, [&](Span home) {
    block.arena->strategy->paged()->pages().for_each(home, [&](const Page& page) {
      if (page.location != Location::host) return;
      bytes += std::min(page.end(), home.end()) - std::max(page.address, home.address);
    });
  });
  return bytes;
}

void Uses::start() {
  undo_on_failure(
      [&] {
        heap_.live.table.for_each([&](const Block& block) { add(block, now_ - age_of_unseen); });
        heap_.observers.add(key(), [this](const HeapEvent& event) { observe(event); });
      },
      [&] { buffers_.clear(); });
  peak_ = heap_.stats.allocated.all.current();
}

void Uses::stop() {
  heap_.observers.remove(key());
  buffers_.clear();
  graph_pools_.clear();
  freed_ = {};
  remembered_.reset();
  turn_ = {};
}

void Uses::add(const Block& block, Time born) {
  buffers_.insert_or_assign(block.address, Buffer{&block, Rhythm(born)});
  bounds_ = hull_of(bounds_, {block.address, block.size});
}

void Uses::observe(const HeapEvent& event) {
  if (event.change == Change::allocated) {
    frees_before_allocation_ = frees_;
    peak_ = std::max<std::size_t>(peak_, heap_.stats.allocated.all.current());
    report_on_failure([&] { add(*event.block, now_); });
  } else if (event.change == Change::freed) {
    buffers_.erase(event.span.address);
    freed_.at(frees_++ % freed_.size()) = {event.span, now_};
    try {
      if (remembered_) remembered_->push_back(event.span);
    } catch (const std::bad_alloc&) {
      remembered_.reset();
    }
  } else if (event.change == Change::pool_woke || event.change == Change::moved) {
    ++layout_;
  } else if (event.change == Change::pool_released) {
    graph_pools_.erase(event.pool);
  }
}

const Uses::Named& Uses::find(const Launch& launch) {
  named_.buffers.clear();
  named_.freed.clear();
  named_.graph_pools.clear();
  ++searches_;
  const bool is_graph = launch.kind == Launch::Kind::graph;
  for (const Address word : launch.words) {
    if (word - bounds_.address >= bounds_.size && !is_graph) continue;
    const auto above = buffers_.upper_bound(word);
    Buffer* buffer = above != buffers_.begin() ? &std::prev(above)->second : nullptr;
    if (buffer == nullptr || word >= buffer->block->end()) {
      find_freed(word, launch.kind);
    } else if (std::exchange(buffer->found_at, searches_) != searches_) {
      named_.buffers.push_back(buffer);
    }
  }
  return named_;
}

void Uses::find_freed(Address word, Launch::Kind kind) {
  if (kind != Launch::Kind::graph) {
    const auto holds = [&](const Span& span) { return word - span.address < span.size; };
    if (std::ranges::none_of(named_.freed, holds))
      std::ranges::copy_if(freed_, std::back_inserter(named_.freed), holds);
    return;
  }
  const auto has_word = [&](const Arena* arena) {
    return arena->strategy->paged()->has_address(word);
  };
  if (std::ranges::any_of(named_.graph_pools, has_word)) return;
  for (const auto& [pool, arena] : heap_.arenas.pools) {
    if (arena.usage.pinned() && arena.usage.spill != Spill::never && has_word(&arena))
      named_.graph_pools.push_back(&arena);
  }
}

std::vector<Span> Uses::freed_since(std::size_t first) const {
  std::vector<Span> spans;
  for (std::size_t i = std::max(first, minus_or_zero(frees_, freed_.size())); i < frees_; ++i) {
    const Freed& freed = freed_.at(i % freed_.size());
    if (now_ - freed.when <= life_of_a_temporary) spans.push_back(freed);
  }
  return spans;
}

void Uses::note(const Named& named) {
  if (named.empty() && named.freed.empty()) return;
  frees_before_launch_ = frees_;
  ++now_;
  for (Buffer* buffer : named.buffers) buffer->rhythm.note_use(now_, turn_);
  for (const Arena* arena : named.graph_pools) {
    graph_pools_.try_emplace(arena->plan.pool, now_).first->second.note_use(now_, turn_);
  }
}

Time Uses::rest_of(const Arena& graph_pool) const {
  const auto found = graph_pools_.find(graph_pool.plan.pool);
  return found != graph_pools_.end() ? found->second.rest(now_, turn_) : now_;
}

std::size_t Uses::spilled_bytes(Buffer& buffer) const {
  if (std::exchange(buffer.counted_at, layout_) != layout_)
    buffer.spilled = spilled_bytes_of(*buffer.block);
  return buffer.spilled;
}

}  // namespace snug::spilling
