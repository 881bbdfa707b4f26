#include "placement/quarantine/poison.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "base/asan.hpp"
#include "order/own_stream.hpp"

namespace snug {
namespace {

// The size, if all is poison.
std::size_t leading_poison(Span span) {
  const std::span bytes(static_cast<const unsigned char*>(to_pointer(span.address)), span.size);
  const auto is_poison = [](unsigned char byte) { return byte == Poison::value; };
  // Bytes are all alike if each equals the next, which memcmp finds out faster than a loop.
  if (bytes.empty() ||
      (is_poison(bytes[0]) && std::memcmp(bytes.data(), bytes.data() + 1, span.size - 1) == 0)) {
    return span.size;
  }
  return static_cast<std::size_t>(std::ranges::find_if_not(bytes, is_poison) - bytes.begin());
}

}  // namespace

// Lets us touch what the program may not.
class Poison::Permit {
 public:
  Permit(const Poison& poison, Span span) : span_(poison.under_asan_ ? span : Span{}) {
    if (span_.size > 0) asan::allow(span_);
  }
  ~Permit() {
    if (span_.size > 0) asan::forbid(span_);
  }
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;

 private:
  const Span span_;
};

void Poison::apply(Span span, const MemoryTraits& traits) const {
  if (given_up_) return;
  const Permit permit(*this, span);
  if (by_host(traits)) {
    std::memset(to_pointer(span.address), value, span.size);
    return;
  }
  OwnStream(device_.streams()).run([&](StreamHandle stream) {
    device_.transfers().fill(span, value, 1, stream);
  });
}

std::optional<Address> Poison::first_change(Span span, const MemoryTraits& traits) const {
  if (given_up_) return {};
  const Permit permit(*this, span);
  std::size_t intact = 0;
  if (by_host(traits)) {
    intact = leading_poison(span);
  } else if (span.size > 0) {
    const std::size_t chunk = std::min(span.size, 4 * mib);
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would zero it.
    const auto stage = std::make_unique_for_overwrite<unsigned char[]>(chunk);
    OwnStream(device_.streams()).run([&](StreamHandle stream) {
      for (std::size_t read = 0; intact == read && read < span.size;) {
        const Span part{to_address(stage.get()), std::min(chunk, span.size - read)};
        device_.transfers().copy(part.address, span.address + read, part.size, stream);
        device_.streams().synchronize(stream);
        read += part.size;
        intact += leading_poison(part);
      }
    });
  }
  return intact < span.size ? std::optional(span.address + intact) : std::nullopt;
}

}  // namespace snug
