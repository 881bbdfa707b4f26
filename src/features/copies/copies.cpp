#include "features/copies/copies.hpp"

#include "base/fill.hpp"

namespace snug {
namespace {

// a * b + c, or more than any memory holds.
std::size_t multiply_add(std::size_t a, std::size_t b, std::size_t c) {
  std::size_t result = 0;
  const bool overflow =
      __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
  return overflow ? unlimited : result;
}

struct CheckedSide {
  Box::Side side;
  Place place;
};

CheckedSide check_side(Instance& runtime, const Layout& layout, const Shape& shape,
                       const char* role) {
  const std::size_t right = multiply_add(1, layout.x, shape.width);
  const std::size_t bottom = multiply_add(1, layout.y, shape.height);
  const std::size_t pitch = layout.pitch != 0 ? layout.pitch : shape.width;
  const std::size_t rows = layout.rows != 0 ? layout.rows : bottom;
  if (right > pitch || bottom > rows) {
    fail(Cause::invalid_argument,
         "the {} is out of bounds: {} x {} from ({}, {}) does not fit slices of {} bytes x {} rows",
         role, shape.width, shape.height, layout.x, layout.y, pitch, rows);
  }
  const std::size_t last_slice = multiply_add(1, layout.z, shape.depth - 1);
  const std::size_t reach = multiply_add(multiply_add(last_slice, rows, bottom - 1), pitch, right);
  if (layout.size != 0 && reach > layout.size) {
    fail(Cause::invalid_argument, "the {} is out of bounds: the copy reaches byte {} of {}", role,
         reach, layout.size);
  }
  const Place place = locate_whole(runtime, {layout.address, reach}, role);
  const Box::Side whole{layout.address, pitch, rows};
  return {{whole.at(layout.y, layout.z) + layout.x, pitch, rows}, place};
}

// Two parts of one image may interleave without sharing a byte. Both lists of rows are in order.
bool overlaps_itself(const Box& box) {
  const std::size_t count = box.height * box.depth;
  const auto row = [&](const Box::Side& side, std::size_t i) {
    return Span{side.at(i % box.height, i / box.height), box.width};
  };
  if (row(box.to, count - 1).end() <= box.from.address ||
      row(box.from, count - 1).end() <= box.to.address) {
    return false;
  }
  for (std::size_t to = 0, from = 0; to < count && from < count;) {
    if (row(box.to, to).overlaps(row(box.from, from))) return true;
    ++(row(box.to, to).address < row(box.from, from).address ? to : from);
  }
  return false;
}

// The same bytes in as few dimensions as will do.
Box flattened(Box box) {
  const auto join_slices = [&] {
    box.height *= std::exchange(box.depth, 1);
    box.to.rows = box.from.rows = box.height;
  };
  if (box.depth == 1 || (box.to.rows == box.height && box.from.rows == box.height)) join_slices();
  if (box.depth == 1 && box.to.pitch == box.width && box.from.pitch == box.width) {
    box.width *= std::exchange(box.height, 1);
  }
  return box;
}

void enqueue(Transfers& transfers, const Box& box, StreamHandle stream) {
  // Drivers keep the sides of a box in 31 bits.
  const bool too_wide =
      std::max({box.to.pitch, box.from.pitch, box.to.rows, box.from.rows, box.depth}) >= 2 * gib;
  if (too_wide || box.height * box.depth == 1) {
    transfers.Transfers::copy_box(box, stream);
  } else {
    transfers.copy_box(box, stream);
  }
}

// Between devices that cannot reach each other, each moves its own side, and the host waits for
// both.
void copy_through_host(Instance& runtime, const Box& box, const Place& to, const Place& from,
                       int device) {
  std::vector<std::byte> stage(std::min(box.width, 16 * mib));
  const auto move = [&](const Place& place, Address destination, Address source, std::size_t size) {
    const Transfer transfer(
        runtime, {place.kind == Kind::device ? place.device : device, nullptr, true}, "copy");
    transfer.run({},
                 [&](Transfers& transfers) { transfers.copy(destination, source, size, nullptr); });
  };
  box.for_each_row([&](Address to_row, Address from_row) {
    for (std::size_t done = 0; done < box.width; done += stage.size()) {
      const std::size_t size = std::min(stage.size(), box.width - done);
      move(from, snug::to_address(stage.data()), from_row + done, size);
      move(to, to_row + done, snug::to_address(stage.data()), size);
    }
  });
}

// The shortest of the widths that drivers fill in which the pattern repeats, or zero.
std::size_t native_width(std::span<const std::byte> pattern, Address address) {
  for (const std::size_t width : {1U, 2U, 4U}) {
    if (pattern.size() % width == 0 && address % width == 0 &&
        std::ranges::equal(pattern.subspan(width), pattern.first(pattern.size() - width))) {
      return width;
    }
  }
  return 0;
}

}  // namespace

void copy_bytes(Instance& runtime, Address to, Address from, std::size_t size, const Route& route) {
  copy_shape(runtime, {.address = to}, {.address = from}, {size, 1, 1}, route);
}

void copy_shape(Instance& runtime, const Layout& to, const Layout& from, const Shape& shape,
                const Route& route) {
  const Transfer transfer(runtime, route, "copy");
  if (shape.width == 0 || shape.height == 0 || shape.depth == 0) return;
  const CheckedSide destination = check_side(runtime, to, shape, "destination");
  const CheckedSide source = check_side(runtime, from, shape, "source");
  const Box box =
      flattened({destination.side, source.side, shape.width, shape.height, shape.depth});
  if (overlaps_itself(box)) fail(Cause::invalid_argument, "the source and the destination overlap");

  if (transfer.reaches(destination.place) && transfer.reaches(source.place)) {
    transfer.run({destination.place, source.place},
                 [&](Transfers& transfers) { enqueue(transfers, box, route.stream); });
  } else {
    transfer.follow_previous_users({destination.place, source.place});
    transfer.synchronize();
    copy_through_host(runtime, box, destination.place, source.place, route.device);
  }
}

void fill_pattern(Instance& runtime, Span span, std::span<const std::byte> pattern,
                  const Route& route) {
  const Transfer transfer(runtime, route, "fill");
  if (pattern.empty() || pattern.size() > max_pattern_size || span.size % pattern.size() != 0) {
    fail(Cause::invalid_argument,
         "cannot fill {} bytes with a pattern of {}: it must divide them, and have 1 to {} bytes",
         span.size, pattern.size(), max_pattern_size);
  }
  if (span.size == 0) return;
  const Place place = locate_whole(runtime, span, "destination");
  if (!transfer.reaches(place)) {
    fail(Cause::invalid_argument, "device {} cannot fill the memory of device {}", route.device,
         place.device);
  }
  const Address start = device_address(transfer.device(), place, span.address);
  if (start == 0) {
    transfer.synchronize();
    repeat(pattern, span);
    return;
  }
  transfer.run({place}, [&](Transfers& transfers) {
    if (const std::size_t width = native_width(pattern, start)) {
      std::uint32_t word = 0;
      std::memcpy(&word, pattern.data(), width);
      transfers.fill({start, span.size}, word, width, route.stream);
      return;
    }
    // One pattern byte by byte, since a copy might read it after the caller is gone. Then doubling.
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      transfers.fill({start + i, 1}, std::to_integer<std::uint32_t>(pattern[i]), 1, route.stream);
    }
    for (std::size_t done = pattern.size(); done < span.size; done *= 2) {
      transfers.copy(span.address + done, span.address, std::min(done, span.size - done),
                     route.stream);
    }
  });
}

}  // namespace snug
