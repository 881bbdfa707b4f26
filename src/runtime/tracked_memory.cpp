#include "runtime/tracked_memory.hpp"

#include <algorithm>

namespace snug {

Address TrackedMemory::allocate(std::size_t size) {
  const Address address = memory_.allocate(size);
  undo_on_failure([&] { book_.add({address, size}, owner_); },
                  [&] { memory_.release(address, size); });
  undo_on_failure([&] { try_to_wire(address, pieces_[address] = {.size = size, .plain = true}); },
                  [&] { release(address, size); });
  return address;
}

void TrackedMemory::release(Address address, std::size_t size) {
  if (const auto lost = lost_.find(address); lost != lost_.end()) {
    if (lost->second == Loss::expected) {
      released_in_reset_.push_back({address, size});
      return;
    }
    book_.forget_lost(address, owner_);
    memory_.abandon(address, size);
    lost_.erase(address);
  } else {
    book_.remove(address, [&] { memory_.release(address, size); });
  }
  forget(address);
}

void TrackedMemory::begin_reset() {
  for (const auto& [address, piece] : pieces_) {
    if (piece.plain && lost_.try_emplace(address, Loss::expected).second) book_.lose(address);
  }
}

void TrackedMemory::end_reset(bool happened) {
  if (happened) {
    enabled_peers.clear();
    for (auto& [address, loss] : lost_) {
      if (std::exchange(loss, Loss::certain) == Loss::expected)
        book_.note_fate(address, AddressBook::Fate::destroyed);
    }
  } else {
    std::erase_if(lost_, [&](const auto& each) {
      if (each.second == Loss::expected) book_.regain(each.first);
      return each.second == Loss::expected;
    });
  }
  finish_releases();
}

bool TrackedMemory::finish_releases() {
  const std::size_t waiting = released_in_reset_.size();
  for_each_despite_errors(std::exchange(released_in_reset_, {}), [&](Span span) {
    undo_on_failure([&] { release(span.address, span.size); },
                    [&] { released_in_reset_.push_back(span); });
  });
  return released_in_reset_.size() < waiting;
}

void TrackedMemory::yield_lost_addresses() {
  for (const auto& [address, loss] : lost_) book_.forget_lost(address, owner_);
}

bool TrackedMemory::has_allocations() const {
  return std::ranges::any_of(pieces_, [](const auto& each) { return each.second.plain; });
}

Address TrackedMemory::reserve(std::size_t size) {
  const Address address = memory_.reserve(size);
  undo_on_failure([&] { book_.add({address, size}, owner_); },
                  [&] { memory_.unreserve(address, size); });
  return address;
}

void TrackedMemory::unreserve(Address address, std::size_t size) {
  book_.remove(address, [&] { memory_.unreserve(address, size); });
}

void TrackedMemory::set_access(Address address, std::size_t size) {
  memory_.set_access(address, size);
  for (const int peer : peers_) memory_.grant(address, size, peer);
  // A mapping may be given access again, after a failure.
  try_to_wire(address, pieces_.try_emplace(address, Piece{.size = size}).first->second);
}

void TrackedMemory::unmap(Address address, std::size_t size) {
  memory_.unmap(address, size);
  forget(address);
}

void TrackedMemory::add_peer(int peer) {
  if (std::ranges::find(peers_, peer) != peers_.end()) return;
  for (const auto& [address, piece] : pieces_) {
    if (!piece.plain) memory_.grant(address, piece.size, peer);
  }
  peers_.push_back(peer);
}

std::size_t TrackedMemory::set_wired_limit(std::size_t limit) {
  for (auto& [address, piece] : pieces_) {
    if (wired_ <= limit || !piece.wired) continue;
    memory_.unwire(address, piece.size);
    piece.wired = false;
    wired_ -= piece.size;
  }
  const std::size_t old = std::exchange(wired_limit_, limit);
  for (auto& [address, piece] : pieces_) try_to_wire(address, piece);
  return old;
}

void TrackedMemory::try_to_wire(Address address, Piece& piece) {
  if (piece.wired || piece.size > wired_limit_ - wired_) return;
  piece.wired = memory_.wire(address, piece.size);
  if (piece.wired) wired_ += piece.size;
}

void TrackedMemory::forget(Address address) {
  const auto piece = pieces_.extract(address);
  if (piece && piece.mapped().wired) wired_ -= piece.mapped().size;
}

}  // namespace snug
