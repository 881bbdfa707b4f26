#include "backend/sim/sim_transfers.hpp"

#include "base/fill.hpp"

namespace snug::sim {

void SimTransfers::copy(Address to, Address from, std::size_t size, StreamHandle stream) {
  std::vector<std::byte> bytes(size);
  move(Direction::read, from, bytes, stream);
  move(Direction::write, to, bytes, stream);
}

void SimTransfers::fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) {
  {
    const std::scoped_lock lock(model_.mutex);
    model_.require(span.address % width == 0 && span.size % width == 0, "misaligned fill");
    model_.require(model_.origin_of(span.address).has_value(), "fill of ordinary host memory");
  }
  std::vector<std::byte> bytes(span.size);
  repeat(std::as_bytes(std::span(&pattern, 1)).first(width),
         {snug::to_address(bytes.data()), span.size});
  move(Direction::write, span.address, bytes, stream);
}

void SimTransfers::prefetch(Span span, int place, StreamHandle stream) {
  note({span.address, span.size, {}, place});
  std::unique_lock lock(model_.mutex);
  Work work{span.address, span.size, model_.resolve(span.address, span.size)};
  lock.unlock();
  streams_.enqueue(stream, std::move(work));
}

void SimTransfers::advise(Span span, Advice advice, int place) {
  note({span.address, span.size, advice, place});
}

void SimTransfers::note(const Hint& hint) {
  const auto lock = model_.enter(Call::transfer);
  const std::optional<Origin> origin = model_.origin_of(hint.address);
  model_.require(origin && origin->kind == Kind::managed, "hint on memory that is not managed");
  model_.hints.push_back(hint);
}

void SimTransfers::move(Direction direction, Address address, std::span<std::byte> bytes,
                        StreamHandle stream) {
  const auto move_next = [&](void* memory, std::size_t count) {
    if (direction == Direction::read) std::memcpy(bytes.data(), memory, count);
    if (direction == Direction::write) std::memcpy(memory, bytes.data(), count);
    bytes = bytes.subspan(count);
  };
  auto lock = model_.enter(Call::transfer);
  Work work{address, bytes.size(), {}};
  if (model_.any_mapped(address, 1)) {
    work.extents = model_.resolve(address, bytes.size(), device_);
  } else {
    model_.require(address < max_bytes, "use of unmapped memory");
  }
  // A copy of ordinary host memory is done with it when the call returns.
  const bool queued = model_.origin_of(address).has_value();
  if (address < max_bytes) move_next(to_pointer(address), bytes.size());
  for (const Extent& extent : work.extents) {
    for (std::size_t at = extent.begin; at < extent.end && !bytes.empty();) {
      auto& chunk = model_.pages.at(extent.page).written[align_down(at, 4 * kib)];
      const std::size_t count = std::min(extent.end - at, chunk.size() - (at % chunk.size()));
      move_next(&chunk.at(at % chunk.size()), count);
      at += count;
    }
  }
  lock.unlock();
  if (queued) streams_.enqueue(stream, std::move(work));
}

}  // namespace snug::sim
