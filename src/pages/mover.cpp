#include "pages/mover.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace snug {
namespace {

constexpr std::size_t batch_bytes = 64 * mib;
// The driver takes longer over a smaller page than a copy of it does.
constexpr std::size_t joined_page = 8 * mib;

}  // namespace

Mover::Mover(PageStore& pages, Device& device, const std::vector<Span>& kept,
             std::set<Address> borders)
    : pages_(pages), device_(device), borders_(std::move(borders)) {
  pages_.mend();
  pages_.sweep();
  std::size_t in_batch = batch_bytes;
  for (const auto& [address, page] : pages_.pages()) {
    if (in_batch >= batch_bytes) {
      batches_.emplace_back();
      in_batch = 0;
    }
    in_batch += page.size;
    batches_.back().pages.push_back(address);
    std::vector<Piece>& pieces = batches_.back().pieces;
    auto run = std::ranges::upper_bound(kept, address, {}, &Span::end);
    for (; run != kept.end() && run->address < page.end(); ++run) {
      const Address begin = std::max(run->address, address);
      const std::size_t size = std::min(run->end(), page.end()) - begin;
      if (pieces.empty() || begin == run->address) pieces.push_back({{begin, 0}, copy_size_});
      pieces.back().size += size;
      copy_size_ += size;
    }
  }
}

void Mover::move_out(Address copy) {
  Streams& streams = device_.streams();
  const std::array<Event, 3> copied{Event(streams), Event(streams), Event(streams)};
  stream_.run([&](StreamHandle stream) {
    for (std::size_t queued = saved_; saved_ < batches_.size();) {
      for (; queued < std::min(saved_ + copied.size(), batches_.size()); ++queued) {
        for (const Piece& piece : batches_[queued].pieces) {
          device_.transfers().copy(copy + piece.offset, piece.address, piece.size, stream);
        }
        streams.record(copied.at(queued % copied.size()).handle(), stream);
      }
      copied.at(saved_ % copied.size()).wait();
      for (const Address page : batches_[saved_++].pages) pages_.vacate(page);
    }
  });
}

std::size_t Mover::lacking() const {
  std::size_t bytes = 0;
  for (const auto& [address, page] : pages_.pages()) {
    if (page.location == Location::nowhere) bytes += page.size;
  }
  return bytes;
}

void Mover::join_small_pages() {
  const auto is_bare = [](const Page& page) {
    return page.location == Location::nowhere && page.views.empty();
  };
  for (Batch& batch : std::span(batches_).first(saved_)) {
    const Page* lower = nullptr;
    std::erase_if(batch.pages, [&](Address address) {
      if (!pages_.pages().contains(address)) return true;
      const Page& page = pages_.at(address);
      const bool joins = lower != nullptr && lower->end() == address &&
                         !borders_.contains(address) && is_bare(*lower) && is_bare(page) &&
                         lower->size + page.size <= joined_page;
      if (joins) pages_.join(lower->address, address);
      if (!joins) lower = &page;
      return joins;
    });
  }
}

void Mover::move_in(Address copy) {
  join_small_pages();
  stream_.run([&](StreamHandle stream) {
    for (const Batch& batch : std::span(batches_).first(saved_)) {
      for (const Address page : batch.pages) pages_.refill(page);
      for (const Piece& piece : batch.pieces) restore(piece, copy, stream);
    }
  });
}

// Only the parts that still have pages.
void Mover::restore(const Piece& piece, Address copy, StreamHandle stream) {
  const Address saved = copy + (planted("wake_restores_the_wrong_bytes") ? 0 : piece.offset);
  const auto& pages = pages_.pages();
  auto next = pages.upper_bound(piece.address);
  if (next != pages.begin() && std::prev(next)->second.end() > piece.address) --next;
  while (next != pages.end() && next->first < piece.end()) {
    const Address begin = std::max(next->first, piece.address);
    Address end = next->first;
    for (; next != pages.end() && next->first == end && end < piece.end(); ++next) {
      end = next->second.end();
    }
    device_.transfers().copy(begin, saved + (begin - piece.address),
                             std::min(end, piece.end()) - begin, stream);
  }
}

void Mover::undo_move_in() {
  stream_.finish();
  for (const Batch& batch : std::span(batches_).first(saved_)) {
    for (const Address page : batch.pages) {
      if (pages_.pages().contains(page)) pages_.vacate(page);
    }
  }
}

}  // namespace snug
