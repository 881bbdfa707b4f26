#include "backend/sim/sim_transfers.hpp"

#include "base/fill.hpp"

namespace snug::sim {
namespace {

constexpr std::size_t chunk_size = 4 * kib;

// Visits the bytes of some extents that have ever been written, with their offset in the whole.
template <typename Visit>
void for_each_written(Model& model, const std::vector<Extent>& extents, const Visit& visit) {
  std::size_t offset = 0;
  for (const Extent& extent : extents) {
    auto& written = model.pages.at(extent.page).written;
    for (auto chunk = written.lower_bound(align_down(extent.begin, chunk_size));
         chunk != written.end() && chunk->first < extent.end; ++chunk) {
      const std::size_t begin = std::max(chunk->first, extent.begin);
      const std::size_t end = std::min(chunk->first + chunk_size, extent.end);
      visit(offset + (begin - extent.begin),
            std::span(chunk->second).subspan(begin - chunk->first, end - begin));
    }
    offset += extent.end - extent.begin;
  }
}

}  // namespace

// Only what has been written takes host memory, so whole cards can be copied.
void SimTransfers::copy_between_pages(Address to, Address from, std::size_t size,
                                      StreamHandle stream) {
  auto lock = model_.enter(Call::transfer);
  Work reading{from, size, model_.resolve(from, size, device_)};
  Work writing{to, size, model_.resolve(to, size, device_)};
  for_each_written(model_, writing.extents, [](std::size_t /*offset*/, std::span<std::byte> bytes) {
    std::ranges::fill(bytes, std::byte{});
  });
  for_each_written(model_, reading.extents, [&](std::size_t offset, std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const Extent place = model_.resolve(to + offset, 1, device_).front();
      const std::size_t count = std::min(bytes.size(), chunk_size - (place.begin % chunk_size));
      std::memcpy(&model_.pages.at(place.page).byte_at(place.begin), bytes.data(), count);
      bytes = bytes.subspan(count);
      offset += count;
    }
  });
  const SimStreams::Traffic traffic{model_.host_bytes(writing.extents),
                                    model_.host_bytes(reading.extents)};
  lock.unlock();
  streams_.enqueue(stream, std::move(reading), traffic);
  streams_.enqueue(stream, std::move(writing));
}

void SimTransfers::copy(Address to, Address from, std::size_t size, StreamHandle stream) {
  if (to >= max_bytes && from >= max_bytes) {
    copy_between_pages(to, from, size, stream);
    return;
  }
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
