// Checks on what C callers pass.
#pragma once

#include "api/handle.hpp"
#include "api/status.hpp"

namespace snug {

template <typename T>
T& required(T* argument, const char* name) {
  if (argument == nullptr) [[unlikely]] {
    fail(Cause::invalid_argument, "argument '{}' is null", name);
  }
  return *argument;
}

// Sets a pointer result to null first, so that a failed call leaves no stale value in it.
template <typename T>
T*& result(T** argument, const char* name) {
  return required(argument, name) = nullptr;
}

template <typename T>
void give_if_wanted(T* argument, T value) {
  if (argument != nullptr) *argument = value;
}

inline Instance& runtime_of(snug_allocator* allocator) {
  return required(allocator, "allocator").all->runtime;
}

inline LockedHeap& heap_of(snug_allocator* allocator, int device) {
  Instance& runtime = runtime_of(allocator);
  return runtime.heaps.at(device, allocator->kind);
}

// The flags of all calls are distinct bits, so one that is meant for another call is noticed.
inline void check_flags(std::uint64_t flags, std::uint64_t allowed, const char* what) {
  if ((flags & ~allowed) != 0) {
    fail(Cause::invalid_argument, "flags {:#x} do not apply to {}", flags & ~allowed, what);
  }
}

inline snug_kind public_kind(Kind kind) {
  if (is_pinned(kind)) return SNUG_KIND_PINNED;
  return kind == Kind::managed ? SNUG_KIND_MANAGED : SNUG_KIND_DEVICE;
}

// A struct that carries its size. Fields are only ever appended to what its first release had.
template <typename T, std::size_t FirstSize>
struct Sized {
  static_assert(sizeof(T) >= FirstSize);
  const char* type;

  // A caller built against a later header may pass a longer struct, as long as it uses no new
  // field.
  [[nodiscard]] T read(const T& given) const {
    return given.struct_size == sizeof(T) ? given : read_of_other_release(given);
  }

  [[nodiscard, gnu::noinline]] T read_of_other_release(const T& given) const {
    const std::size_t known = known_size(given);
    const std::span bytes(reinterpret_cast<const char*>(&given), given.struct_size);
    if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
      fail(Cause::unsupported, "{} sets a field that snugalloc {} does not have", type,
           SNUG_VERSION);
    }
    T copy{};
    std::memcpy(&copy, &given, known);
    return copy;
  }

  // Fields that this release does not have are zeroed.
  void write(T& given, T value) const {
    const std::size_t known = known_size(given);
    value.struct_size = given.struct_size;
    std::memset(&given, 0, value.struct_size);
    std::memcpy(&given, &value, known);
  }

  [[nodiscard]] std::size_t known_size(const T& given) const {
    constexpr std::size_t implausible = 64 * kib;
    if (given.struct_size < FirstSize || given.struct_size > implausible) {
      fail(Cause::invalid_argument, "struct_size is {}; set it to sizeof({})", given.struct_size,
           type);
    }
    return std::min(given.struct_size, sizeof(T));
  }
};

inline constexpr Sized<snug_malloc_options, 32> sized_options{"snug_malloc_options"};
inline constexpr Sized<snug_stats, 440> sized_stats{"snug_stats"};
inline constexpr Sized<snug_heap_info, 80> sized_heap_info{"snug_heap_info"};
inline constexpr Sized<snug_pointer_info, 56> sized_pointer_info{"snug_pointer_info"};
inline constexpr Sized<snug_pool_options, 56> sized_pool_options{"snug_pool_options"};
inline constexpr Sized<snug_tag_info, 40> sized_tag_info{"snug_tag_info"};
inline constexpr Sized<snug_box, 128> sized_box{"snug_box"};

}  // namespace snug
