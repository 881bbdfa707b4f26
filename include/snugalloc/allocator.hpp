#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "snugalloc/view.hpp"

namespace snug {

// Where a copy, a fill or a prefetch runs, and whether the call waits for it.
struct On {
  int device = 0;
  snug_stream stream = nullptr;
  bool wait = true;
};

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

  // Settings for the shared allocator, before its first use.
  static void configure(const std::string& settings) {
    detail::check(snug_configure(settings.c_str()));
  }

  // The same allocator, for another kind of memory.
  [[nodiscard]] Allocator of_kind(snug_kind kind, unsigned flags = 0) const {
    snug_allocator* other = nullptr;
    detail::check(snug_allocator_of_kind(get(), kind, flags, &other));
    Allocator result(nullptr);
    result.handle_ = {handle_, other};
    return result;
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

  void synchronize(int device = 0, snug_stream stream = nullptr) const {
    detail::check(snug_synchronize(get(), device, stream));
  }

  // Copies all of `from` to the start of `to`.
  void copy(View to, ConstView from, On on = {}) const {
    detail::check(snug_copy(get(), to.subview(0, from.size()).data(), from.data(), from.size(),
                            on.device, on.stream, flags_of(on)));
  }

  // The views give the box its `struct_size` and its sides their `size`.
  void copy_3d(View to, ConstView from, snug_box box, On on = {}) const {
    box.struct_size = sizeof(box);
    box.to.size = to.size();
    box.from.size = from.size();
    // To the C API a size of zero is unknown, and null is what has no bytes.
    detail::check(snug_copy_3d(get(), to.size() > 0 ? to.data() : nullptr,
                               from.size() > 0 ? from.data() : nullptr, &box, on.device, on.stream,
                               flags_of(on)));
  }

  template <typename T>
  void fill(View to, const T& value, On on = {}) const {
    static_assert(std::is_trivially_copyable_v<T>);
    detail::check(snug_fill(get(), to.data(), to.size(), std::addressof(value), sizeof(T),
                            on.device, on.stream, flags_of(on)));
  }

  void prefetch(ConstView memory, int place, On on = {}) const {
    detail::check(snug_prefetch(get(), memory.data(), memory.size(), place, on.device, on.stream,
                                flags_of(on)));
  }

  void advise(ConstView memory, snug_advice advice, int place) const {
    detail::check(snug_advise(get(), memory.data(), memory.size(), advice, place));
  }

  [[nodiscard]] bool can_access_peer(int device, int peer) const {
    int can = 0;
    detail::check(snug_can_access_peer(get(), device, peer, &can));
    return can != 0;
  }

  void enable_peer_access(int device, int peer) const {
    detail::check(snug_enable_peer_access(get(), device, peer));
  }

  // Each pointer may lie anywhere in its buffer.
  void make_resident(const std::vector<const void*>& pointers, int device = 0) const {
    detail::check(snug_make_resident(get(), device, pointers.data(), pointers.size()));
  }

  void trim(int device, std::size_t keep_bytes = 0) const {
    detail::check(snug_trim(get(), device, keep_bytes));
  }

  // NOLINTBEGIN(modernize-use-nodiscard): the old value is a courtesy.
  std::size_t set_hard_limit(int device, std::size_t bytes) const {
    return set(snug_set_hard_limit, device, bytes);
  }
  std::size_t set_memory_limit(int device, std::size_t bytes) const {
    return set(snug_set_memory_limit, device, bytes);
  }
  std::size_t set_cache_limit(int device, std::size_t bytes) const {
    return set(snug_set_cache_limit, device, bytes);
  }
  std::size_t set_release_threshold(int device, std::size_t bytes) const {
    return set(snug_set_release_threshold, device, bytes);
  }
  std::size_t set_wired_limit(int device, std::size_t bytes) const {
    return set(snug_set_wired_limit, device, bytes);
  }

  std::chrono::duration<double> set_idle_reclaim(std::chrono::duration<double> period) const {
    double old = 0;
    detail::check(snug_set_idle_reclaim(get(), period.count(), &old));
    return std::chrono::duration<double>(old);
  }
  // NOLINTEND(modernize-use-nodiscard)

  [[nodiscard]] snug_stats stats(int device = 0) const { return ask(snug_get_stats, device); }
  [[nodiscard]] snug_heap_info heap_info(int device = 0) const {
    return ask(snug_get_heap_info, device);
  }
  [[nodiscard]] snug_pointer_info pointer_info(const void* pointer) const {
    return ask(snug_get_pointer_info, pointer);
  }

  void reset_peaks(int device = 0) const { detail::check(snug_reset_peaks(get(), device)); }
  void reset_totals(int device = 0) const { detail::check(snug_reset_totals(get(), device)); }

  void start_recording(const std::string& path) const {
    detail::check(snug_start_recording(get(), path.c_str()));
  }
  void stop_recording() const { detail::check(snug_stop_recording(get())); }
  void mark_step() const { detail::check(snug_mark_step(get())); }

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

  static unsigned flags_of(On on) { return on.wait ? SNUG_WAIT : 0; }

  template <typename Setter>
  std::size_t set(Setter setter, int device, std::size_t bytes) const {
    std::size_t old = 0;
    detail::check(setter(get(), device, bytes, &old));
    return old;
  }

  template <typename About, typename Result>
  Result ask(snug_status (*getter)(snug_allocator*, About, Result*), About about) const {
    Result result{};
    result.struct_size = sizeof(result);
    detail::check(getter(get(), about, &result));
    return result;
  }

  std::shared_ptr<snug_allocator> handle_;
};

}  // namespace snug
