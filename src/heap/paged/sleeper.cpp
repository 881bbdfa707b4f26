#include "heap/paged/sleeper.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>

#include "heap/own_stream.hpp"

namespace snug {
namespace {

constexpr std::size_t batch_bytes = 64 * mib;
// Copying this much free memory takes about as long as starting another copy.
constexpr std::size_t bridged_hole = 256 * kib;

// The driver takes longer over a smaller page than a copy of it does.
constexpr std::size_t joined_page = 8 * mib;

}  // namespace

std::vector<Span> Sleeper::occupied() const {
  std::vector<Span> runs;
  for (const Range& range : space_.ranges()) {
    bool joins = false;
    for (const Block* block = range.first; block != nullptr; block = block->after) {
      if (block->state == BlockState::gap || block->state == BlockState::free) {
        joins = joins && block->state == BlockState::free && block->size <= bridged_hole;
        continue;
      }
      if (!std::exchange(joins, true)) runs.push_back({block->address, 0});
      runs.back().size = block->end() - runs.back().address;
    }
  }
  std::ranges::sort(runs, {}, &Span::address);
  return runs;
}

std::size_t Sleeper::plan(bool keep_contents) {
  pages_.sweep();
  const std::vector<Span> runs = keep_contents ? occupied() : std::vector<Span>();
  std::vector<Batch> batches;
  std::size_t stored = 0;
  std::size_t in_batch = batch_bytes;
  for (const auto& [address, page] : pages_.pages()) {
    if (in_batch >= batch_bytes) {
      batches.emplace_back();
      in_batch = 0;
    }
    in_batch += page.size;
    batches.back().pages.push_back(address);
    std::vector<Piece>& pieces = batches.back().pieces;
    auto run = std::ranges::upper_bound(runs, address, {}, &Span::end);
    for (; run != runs.end() && run->address < page.end(); ++run) {
      const Address begin = std::max(run->address, address);
      const std::size_t size = std::min(run->end(), page.end()) - begin;
      if (pieces.empty() || begin == run->address) pieces.push_back({{begin, 0}, stored});
      pieces.back().size += size;
      stored += size;
    }
  }
  batches_ = std::move(batches);
  saved_ = 0;
  return stored;
}

void Sleeper::sleep(Address store, Device& device) {
  Streams& streams = device.streams();
  const std::array<Event, 3> copied{Event(streams), Event(streams), Event(streams)};
  aliases_.hide();
  with_own_stream(streams, [&](StreamHandle stream) {
    for (std::size_t queued = saved_; saved_ < batches_.size();) {
      for (; queued < std::min(saved_ + copied.size(), batches_.size()); ++queued) {
        for (const Piece& piece : batches_[queued].pieces) {
          device.transfers().copy(store + piece.offset, piece.address, piece.size, stream);
        }
        streams.record(copied.at(queued % copied.size()).handle(), stream);
      }
      copied.at(saved_ % copied.size()).wait();
      for (const Address page : batches_[saved_++].pages) pages_.vacate(page);
    }
  });
}

std::size_t Sleeper::lacking() const {
  std::size_t bytes = 0;
  for (const auto& [address, page] : pages_.pages()) bytes += page.held ? 0 : page.size;
  return bytes;
}

// A mapping lies in one range, and an alias shows whole pages.
void Sleeper::join_small_pages() {
  std::set<Address> edges;
  for (const Range& range : space_.ranges()) edges.insert(range.address);
  for (const Alias& alias : aliases_.all()) {
    for (const Alias::View& view : alias.views) edges.insert({view.home, view.home + view.size});
  }
  for (Batch& batch : std::span(batches_).first(saved_)) {
    const Page* lower = nullptr;
    std::erase_if(batch.pages, [&](Address address) {
      const Page& page = pages_.at(address);
      const bool joins = lower != nullptr && lower->end() == address && !edges.contains(address) &&
                         !lower->held && !page.held && lower->size + page.size <= joined_page;
      if (joins) pages_.join(lower->address, address);
      if (!joins) lower = &page;
      return joins;
    });
  }
}

void Sleeper::wake(Address store, Device& device) {
  join_small_pages();
  with_own_stream(device.streams(), [&](StreamHandle stream) {
    for (const Batch& batch : std::span(batches_).first(saved_)) {
      for (const Address page : batch.pages) pages_.refill(page);
      for (const Piece& piece : batch.pieces) {
        device.transfers().copy(piece.address, store + piece.offset, piece.size, stream);
      }
    }
    aliases_.show();
  });
}

void Sleeper::undo_wake() {
  aliases_.hide();
  for (const Batch& batch : std::span(batches_).first(saved_)) {
    for (const Address page : batch.pages) pages_.vacate(page);
  }
}

void Sleeper::forget() {
  batches_.clear();
  saved_ = 0;
}

}  // namespace snug
