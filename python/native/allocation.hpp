#pragma once

#include <cstddef>
#include <cstdint>

#include "calls.hpp"

namespace snug::python {

// Who may still be using a buffer when its last owner lets go.
enum class Users : std::uint8_t { own_stream, own_device, all_devices };

// One buffer of the default allocator.
class Allocation {
 public:
  Allocation(snug_kind kind, std::size_t size, int device, std::uintptr_t stream, Users users)
      : users_(users) {
    const WithoutGil unlocked;
    allocator_ = shared_allocator(kind);
    check(snug_malloc(allocator_, size, device, to_pointer(stream), &data_));
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    const WithoutGil unlocked;
    detail::report(free());
  }

  [[nodiscard]] void* data() const { return data_; }

 private:
  // None of these names the stream, which may be gone by now.
  snug_status free() {
    if (users_ == Users::own_stream) return snug_free_as_allocated(allocator_, data_);
    if (users_ == Users::own_device) return snug_free(allocator_, data_, SNUG_STREAM_ANY);
    return snug_free_deferred(allocator_, data_, SNUG_HANDED_OVER);
  }

  snug_allocator* allocator_ = nullptr;
  void* data_ = nullptr;
  Users users_;
};

}  // namespace snug::python
