#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace snug {

inline constexpr std::size_t kib = std::size_t{1} << 10;
inline constexpr std::size_t mib = std::size_t{1} << 20;
inline constexpr std::size_t gib = std::size_t{1} << 30;
inline constexpr std::size_t tib = std::size_t{1} << 40;
inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

// No size above this enters the heap, so sums of sizes and addresses cannot overflow.
inline constexpr std::size_t max_bytes = std::size_t{1} << 56;

// A device address. The allocator never dereferences one.
using Address = std::uintptr_t;

inline Address to_address(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

inline void* to_pointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

constexpr std::size_t align_down(std::size_t value, std::size_t power_of_two) {
  return value & ~(power_of_two - 1);
}

constexpr std::size_t align_up(std::size_t value, std::size_t power_of_two) {
  return align_down(value + power_of_two - 1, power_of_two);
}

constexpr std::size_t minus_or_zero(std::size_t value, std::size_t less) {
  return value > less ? value - less : 0;
}

// For sizes from a file or a caller, which may be anything. It stops at `unlimited`.
constexpr std::size_t saturated_sum(std::size_t a, std::size_t b) {
  return a + std::min(b, unlimited - a);
}

}  // namespace snug
