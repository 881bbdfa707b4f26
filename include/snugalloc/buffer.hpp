#pragma once

#include <cstddef>
#include <utility>

#include "snugalloc/allocator.hpp"

namespace snug {

// Owns a buffer, unless it was wrapped, and frees it on the stream it was allocated on. If that
// stream will be destroyed first, call `reset` or `set_stream` beforehand.
class Buffer {
 public:
  Buffer() noexcept = default;
  Buffer(Allocator allocator, std::size_t size, int device = 0, snug_stream stream = nullptr,
         std::size_t alignment = 0)
      : allocator_(std::move(allocator)),
        data_(allocator_.allocate(size, device, stream, alignment)),
        size_(size),
        stream_(stream) {}

  // Memory that somebody else frees.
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

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] snug_stream stream() const noexcept { return stream_; }

  [[nodiscard]] bool owns() const noexcept {
    return data_ != nullptr && allocator_.get() != nullptr;
  }

  // A view owns nothing, so the buffer must outlive it.
  [[nodiscard]] View view() const noexcept { return {data_, size_}; }
  [[nodiscard]] View view(std::size_t offset, std::size_t size) const {
    return view().subview(offset, size);
  }
  operator View() const noexcept { return view(); }
  operator ConstView() const noexcept { return view(); }

  // The stream to free on. It must be ordered after every use that is not recorded.
  void set_stream(snug_stream stream) noexcept {
    handed_over_ = handed_over_ || stream != stream_;
    stream_ = stream;
  }

  // Does nothing for wrapped memory, whose free is its owner's business.
  void record_stream(snug_stream stream) const {
    if (owns()) allocator_.record_stream(data_, stream);
  }

  // Frees now, and throws where the destructor could only print. The buffer is empty either way.
  void reset() {
    if (void* owned = disown()) allocator_.deallocate(owned, stream_);
  }

  // The same from a stream callback. Destroying an allocator calls the driver, so if the
  // buffer is destroyed there too, it must not be the last to hold its allocator.
  void reset_deferred() {
    const unsigned flags = handed_over_ ? SNUG_HANDED_OVER : 0;
    if (void* owned = disown()) detail::check(snug_free_deferred(allocator_.get(), owned, flags));
  }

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
