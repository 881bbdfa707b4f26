#pragma once

#include <cstddef>
#include <utility>

#include "snugalloc/allocator.hpp"

namespace snug {

/// Owns a buffer, and frees it on the stream it was allocated on. If that stream will be destroyed
/// first, call `reset` or `set_stream` beforehand. It can be moved but not copied, and converts to
/// a `View`.
class Buffer {
 public:
  /// Makes an empty buffer.
  Buffer() noexcept = default;
  /// Allocates `size` bytes, which `stream` may use at once.
  Buffer(Allocator allocator, std::size_t size, int device = 0, snug_stream stream = nullptr,
         std::size_t alignment = 0)
      : allocator_(std::move(allocator)),
        data_(allocator_.allocate(size, device, stream, alignment)),
        size_(size),
        stream_(stream) {}

  /// Gives other memory a buffer's interface, without owning or freeing it.
  [[nodiscard]] static Buffer wrap(View memory, snug_stream stream = nullptr) noexcept {
    Buffer buffer;
    buffer.data_ = memory.data();
    buffer.size_ = memory.size();
    buffer.stream_ = stream;
    return buffer;
  }

  ~Buffer() {
    if (owns()) detail::report(snug_free(allocator_.get(), data_, stream_));
  }

  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// Returns the buffer's address.
  [[nodiscard]] void* data() const noexcept { return data_; }
  /// Returns the buffer's size in bytes.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Returns the stream that the buffer will be freed on.
  [[nodiscard]] snug_stream stream() const noexcept { return stream_; }

  /// Returns whether there is memory to free, which is false if it is empty or wrapped.
  [[nodiscard]] bool owns() const noexcept {
    return data_ != nullptr && allocator_.get() != nullptr;
  }

  /// Returns a view of the whole buffer. A view owns nothing, so the buffer must outlive it.
  [[nodiscard]] View view() const noexcept { return {data_, size_}; }
  /// Returns a view of a part, and throws if that part is out of bounds.
  [[nodiscard]] View view(std::size_t offset, std::size_t size) const {
    return view().subview(offset, size);
  }
  operator View() const noexcept { return view(); }
  operator ConstView() const noexcept { return view(); }

  /// Sets the stream to free on. That stream must be ordered after every use that is not recorded.
  void set_stream(snug_stream stream) noexcept {
    handed_over_ = handed_over_ || stream != stream_;
    stream_ = stream;
  }

  /// Declares that `stream` uses the buffer too: see `snug_record_stream`. For wrapped memory it
  /// does nothing.
  void record_stream(snug_stream stream) const {
    if (owns()) allocator_.record_stream(data_, stream);
  }

  /// Frees the buffer now. A failure throws, whereas the destructor can only print it. The buffer
  /// is empty afterwards in either case.
  void reset() {
    if (void* owned = disown()) allocator_.deallocate(owned, stream_);
  }

  /// Frees the buffer from a stream callback: see `snug_free_deferred`. Destroying an allocator
  /// calls the driver, so a `Buffer` that is destroyed in the callback must not be the last holder
  /// of its allocator.
  void reset_deferred() {
    const unsigned flags = handed_over_ ? SNUG_HANDED_OVER : 0;
    if (void* owned = disown()) detail::check(snug_free_deferred(allocator_.get(), owned, flags));
  }

  /// Exchanges two buffers.
  void swap(Buffer& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(stream_, other.stream_);
    std::swap(handed_over_, other.handed_over_);
  }

 private:
  void* disown() noexcept {
    void* owned = owns() ? data_ : nullptr;
    data_ = nullptr;
    size_ = 0;
    return owned;
  }

  Allocator allocator_{nullptr};
  void* data_ = nullptr;
  std::size_t size_ = 0;
  snug_stream stream_ = nullptr;
  bool handed_over_ = false;
};

}  // namespace snug
