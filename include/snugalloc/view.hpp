#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

#include "snugalloc/error.hpp"

namespace snug {

/// A pointer and a size in bytes, for any kind of memory. A view owns nothing. Use it as `View` or
/// `ConstView`.
template <typename Void>
class BasicView {
  template <typename Range>
  using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

 public:
  BasicView() noexcept = default;
  /// Views `size` bytes at `data`.
  BasicView(Void* data, std::size_t size) noexcept : data_(data), size_(size) {}

  // NOLINTBEGIN(modernize-use-constraints): this header is C++17.
  /// Converts a `View` to a `ConstView`.
  template <typename Other, typename = std::enable_if_t<std::is_convertible_v<Other*, Void*>>>
  BasicView(BasicView<Other> other) noexcept : BasicView(other.data(), other.size()) {}

  /// Views the elements of an array, a vector, a span or the like.
  template <typename Range, typename T = Element<Range>,
            typename = std::enable_if_t<std::is_trivially_copyable_v<T> &&
                                        std::is_convertible_v<T*, Void*>>>
  BasicView(
      Range&& range) noexcept  // NOLINT(bugprone-forwarding-reference-overload): T is not void.
      : BasicView(std::data(range), std::size(range) * sizeof(T)) {}
  // NOLINTEND(modernize-use-constraints)

  /// Returns the address of the first byte.
  [[nodiscard]] Void* data() const noexcept { return data_; }
  /// Returns the size in bytes.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Returns a view of a part, and throws if that part is out of bounds.
  [[nodiscard]] BasicView subview(std::size_t offset, std::size_t size) const {
    if (offset > size_ || size > size_ - offset) {
      const std::string message = "out of bounds: " + std::to_string(size) + " bytes at offset " +
                                  std::to_string(offset) + " do not fit a view of " +
                                  std::to_string(size_) + " bytes";
      throw Error(SNUG_ERROR_INVALID_ARGUMENT, message.c_str());
    }
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    return {static_cast<Byte*>(data_) + offset, size};
  }

 private:
  Void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A view of writable bytes.
using View = BasicView<void>;
/// A view of read-only bytes.
using ConstView = BasicView<const void>;

}  // namespace snug
