// The C API with ownership and exceptions. snugalloc.h documents each call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "snugalloc/snugalloc.h"

namespace snug {

class Error : public std::runtime_error {
 public:
  Error(snug_status status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] snug_status status() const noexcept { return status_; }

 private:
  snug_status status_;
};

class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const char* message) : Error(SNUG_ERROR_OUT_OF_MEMORY, message) {}
};

namespace detail {

inline void check(snug_status status) {
  if (status == SNUG_ERROR_OUT_OF_MEMORY) throw OutOfMemory(snug_last_error());
  if (status != SNUG_OK) throw Error(status, snug_last_error());
}

// For destructors, which cannot throw.
inline void report(snug_status status) noexcept {
  if (status != SNUG_OK) std::fprintf(stderr, "snugalloc: %s\n", snug_last_error());
}

}  // namespace detail

// A handle. Copies share one allocator, which lives as long as any copy, Buffer or AttachedStream.
class Allocator {
 public:
  // The allocator that the whole process shares.
  Allocator() {
    snug_allocator* shared = nullptr;
    detail::check(snug_default_allocator(&shared));
    handle_ = {std::shared_ptr<void>(), shared};  // No owner, so copies count no references.
  }

  // A separate allocator, with settings such as "backend:host,hard_limit:8GiB".
  explicit Allocator(const std::string& settings) {
    snug_allocator* created = nullptr;
    detail::check(snug_create(settings.c_str(), &created));
    handle_.reset(created, [](snug_allocator* owned) { detail::report(snug_destroy(owned)); });
  }

  [[nodiscard]] void* allocate(std::size_t size, int device = 0, snug_stream stream = nullptr,
                               std::size_t alignment = 0) const {
    snug_malloc_options options{};
    options.struct_size = sizeof(options);
    options.stream = stream;
    options.alignment = alignment;
    options.device = device;
    void* pointer = nullptr;
    detail::check(snug_malloc_with(get(), size, &options, &pointer));
    return pointer;
  }

  void deallocate(void* pointer, snug_stream stream) const {
    detail::check(snug_free(get(), pointer, stream));
  }

  void record_stream(void* pointer, snug_stream stream) const {
    detail::check(snug_record_stream(get(), pointer, stream));
  }

  void trim(int device, std::size_t keep_bytes = 0) const {
    detail::check(snug_trim(get(), device, keep_bytes));
  }

  // NOLINTBEGIN(modernize-use-nodiscard): the old value is a courtesy.
  std::size_t set_hard_limit(int device, std::size_t bytes) const {
    std::size_t old = 0;
    detail::check(snug_set_hard_limit(get(), device, bytes, &old));
    return old;
  }

  std::size_t set_release_threshold(int device, std::size_t bytes) const {
    std::size_t old = 0;
    detail::check(snug_set_release_threshold(get(), device, bytes, &old));
    return old;
  }
  // NOLINTEND(modernize-use-nodiscard)

  [[nodiscard]] snug_stats stats(int device = 0) const {
    snug_stats result{};
    result.struct_size = sizeof(result);
    detail::check(snug_get_stats(get(), device, &result));
    return result;
  }

  void reset_peaks(int device = 0) const { detail::check(snug_reset_peaks(get(), device)); }
  void reset_totals(int device = 0) const { detail::check(snug_reset_totals(get(), device)); }

  [[nodiscard]] std::string_view backend() const {
    const char* name = nullptr;
    detail::check(snug_backend(get(), &name));
    return name;
  }

  [[nodiscard]] int device_count() const {
    int count = 0;
    detail::check(snug_device_count(get(), &count));
    return count;
  }

  [[nodiscard]] snug_allocator* get() const noexcept { return handle_.get(); }

 private:
  friend class Buffer;
  explicit Allocator(std::nullptr_t) noexcept {}

  std::shared_ptr<snug_allocator> handle_;
};

// Owns a buffer, and frees it on the stream it was allocated on. If that stream will be destroyed
// first, call `reset` or `set_stream` beforehand.
class Buffer {
 public:
  Buffer() noexcept = default;
  Buffer(Allocator allocator, std::size_t size, int device = 0, snug_stream stream = nullptr,
         std::size_t alignment = 0)
      : allocator_(std::move(allocator)),
        data_(allocator_.allocate(size, device, stream, alignment)),
        size_(size),
        stream_(stream) {}
  ~Buffer() {
    if (data_ != nullptr) detail::report(snug_free(allocator_.get(), data_, stream_));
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

  // The stream to free on. It must be ordered after every use that is not recorded.
  void set_stream(snug_stream stream) noexcept { stream_ = stream; }

  void record_stream(snug_stream stream) const {
    if (data_ != nullptr) allocator_.record_stream(data_, stream);
  }

  // Frees now, and throws where the destructor could only print. The buffer is empty either way.
  void reset() {
    size_ = 0;
    if (data_ != nullptr) allocator_.deallocate(std::exchange(data_, nullptr), stream_);
  }

  void swap(Buffer& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(stream_, other.stream_);
  }

 private:
  Allocator allocator_{nullptr};
  void* data_ = nullptr;
  std::size_t size_ = 0;
  snug_stream stream_ = nullptr;
};

// Keeps a stream attached. Destroy it before the stream.
class AttachedStream {
 public:
  AttachedStream(Allocator allocator, int device, snug_stream stream)
      : allocator_(std::move(allocator)), device_(device), stream_(stream) {
    detail::check(snug_attach_stream(allocator_.get(), device_, stream_));
  }
  ~AttachedStream() { detail::report(snug_detach_stream(allocator_.get(), device_, stream_)); }
  AttachedStream(const AttachedStream&) = delete;
  AttachedStream& operator=(const AttachedStream&) = delete;

 private:
  Allocator allocator_;
  int device_;
  snug_stream stream_;
};

}  // namespace snug
