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

/// Where a copy, a fill or a prefetch runs, and whether the call waits for it. Unlike the C calls,
/// these wait by default.
struct On {
  int device = 0;                ///< The device that the stream belongs to.
  snug_stream stream = nullptr;  ///< The stream to run on.
  bool wait = true;              ///< Whether to return only when the work is done.
};

/// A handle on an allocator. Copies share one allocator, which lives as long as any copy, `Buffer`
/// or `AttachedStream` does. A method that fails throws `Error`.
class Allocator {
 public:
  /// Gets the default allocator, which the whole process shares.
  Allocator() {
    snug_allocator* shared = nullptr;
    detail::check(snug_default_allocator(&shared));
    handle_ = {std::shared_ptr<void>(), shared};  // No owner, so copies count no references.
  }

  /// Creates a separate allocator, with settings such as `"backend:host,hard_limit:8GiB"`.
  explicit Allocator(const std::string& settings) {
    snug_allocator* created = nullptr;
    detail::check(snug_create(settings.c_str(), &created));
    handle_.reset(created, [](snug_allocator* owned) { detail::report(snug_destroy(owned)); });
  }

  /// Adds settings for the default allocator, before its first use: see `snug_configure`.
  static void configure(const std::string& settings) {
    detail::check(snug_configure(settings.c_str()));
  }

  /// Returns the same allocator for another kind of memory: see `snug_allocator_of_kind`.
  [[nodiscard]] Allocator of_kind(snug_kind kind, unsigned flags = 0) const {
    snug_allocator* other = nullptr;
    detail::check(snug_allocator_of_kind(get(), kind, flags, &other));
    Allocator result(nullptr);
    result.handle_ = {handle_, other};
    return result;
  }

  /// Allocates a buffer that the caller must free: see `snug_malloc_with`.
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

  /// Frees a buffer in stream order: see `snug_free`.
  void deallocate(void* pointer, snug_stream stream) const {
    detail::check(snug_free(get(), pointer, stream));
  }

  /// Declares that `stream` uses the buffer too: see `snug_record_stream`.
  void record_stream(void* pointer, snug_stream stream) const {
    detail::check(snug_record_stream(get(), pointer, stream));
  }

  /// Waits for the work queued on a stream.
  void synchronize(int device = 0, snug_stream stream = nullptr) const {
    detail::check(snug_synchronize(get(), device, stream));
  }

  /// Copies all of `from` to the start of `to`: see `snug_copy`.
  void copy(View to, ConstView from, On on = {}) const {
    detail::check(snug_copy(get(), to.subview(0, from.size()).data(), from.data(), from.size(),
                            on.device, on.stream, flags_of(on)));
  }

  /// Copies a box of bytes: see `snug_copy_3d`. This fills in the box's `struct_size`, and takes
  /// the `size` of each side from its view.
  void copy_3d(View to, ConstView from, snug_box box, On on = {}) const {
    box.struct_size = sizeof(box);
    box.to.size = to.size();
    box.from.size = from.size();
    // To the C API a size of zero is unknown, and null is what has no bytes.
    detail::check(snug_copy_3d(get(), to.size() > 0 ? to.data() : nullptr,
                               from.size() > 0 ? from.data() : nullptr, &box, on.device, on.stream,
                               flags_of(on)));
  }

  /// Fills `to` with copies of `value`: see `snug_fill`.
  template <typename T>
  void fill(View to, const T& value, On on = {}) const {
    static_assert(std::is_trivially_copyable_v<T>);
    detail::check(snug_fill(get(), to.data(), to.size(), std::addressof(value), sizeof(T),
                            on.device, on.stream, flags_of(on)));
  }

  /// Moves managed memory ahead of its use: see `snug_prefetch`.
  void prefetch(ConstView memory, int place, On on = {}) const {
    detail::check(snug_prefetch(get(), memory.data(), memory.size(), place, on.device, on.stream,
                                flags_of(on)));
  }

  /// Tells the driver how managed memory is used: see `snug_advise`.
  void advise(ConstView memory, snug_advice advice, int place) const {
    detail::check(snug_advise(get(), memory.data(), memory.size(), advice, place));
  }

  /// Returns whether kernels on `device` could use the device memory of `peer`.
  [[nodiscard]] bool can_access_peer(int device, int peer) const {
    int can = 0;
    detail::check(snug_can_access_peer(get(), device, peer, &can));
    return can != 0;
  }

  /// Lets kernels on `device` use the device memory of `peer`: see `snug_enable_peer_access`.
  void enable_peer_access(int device, int peer) const {
    detail::check(snug_enable_peer_access(get(), device, peer));
  }

  /// Brings spilled buffers to the device: see `snug_make_resident`. Each pointer may lie anywhere
  /// in its buffer.
  void make_resident(const std::vector<const void*>& pointers, int device = 0) const {
    detail::check(snug_make_resident(get(), device, pointers.data(), pointers.size()));
  }

  /// Releases cached memory: see `snug_trim`.
  void trim(int device, std::size_t keep_bytes = 0) const {
    detail::check(snug_trim(get(), device, keep_bytes));
  }

  // NOLINTBEGIN(modernize-use-nodiscard): the old value is a courtesy.
  /// Calls `snug_set_hard_limit`, and returns the old value.
  std::size_t set_hard_limit(int device, std::size_t bytes) const {
    return set(snug_set_hard_limit, device, bytes);
  }
  /// Calls `snug_set_memory_limit`, and returns the old value.
  std::size_t set_memory_limit(int device, std::size_t bytes) const {
    return set(snug_set_memory_limit, device, bytes);
  }
  /// Calls `snug_set_cache_limit`, and returns the old value.
  std::size_t set_cache_limit(int device, std::size_t bytes) const {
    return set(snug_set_cache_limit, device, bytes);
  }
  /// Calls `snug_set_release_threshold`, and returns the old value.
  std::size_t set_release_threshold(int device, std::size_t bytes) const {
    return set(snug_set_release_threshold, device, bytes);
  }
  /// Calls `snug_set_wired_limit`, and returns the old value.
  std::size_t set_wired_limit(int device, std::size_t bytes) const {
    return set(snug_set_wired_limit, device, bytes);
  }

  /// Calls `snug_set_idle_reclaim`, and returns the old value.
  std::chrono::duration<double> set_idle_reclaim(std::chrono::duration<double> period) const {
    double old = 0;
    detail::check(snug_set_idle_reclaim(get(), period.count(), &old));
    return std::chrono::duration<double>(old);
  }
  // NOLINTEND(modernize-use-nodiscard)

  /// Returns all figures of a device's heap.
  [[nodiscard]] snug_stats stats(int device = 0) const { return ask(snug_get_stats, device); }
  /// Returns the strategy and the limits of a device's heap.
  [[nodiscard]] snug_heap_info heap_info(int device = 0) const {
    return ask(snug_get_heap_info, device);
  }
  /// Describes any pointer: see `snug_get_pointer_info`.
  [[nodiscard]] snug_pointer_info pointer_info(const void* pointer) const {
    return ask(snug_get_pointer_info, pointer);
  }

  /// Sets each peak to its current value.
  void reset_peaks(int device = 0) const { detail::check(snug_reset_peaks(get(), device)); }
  /// Sets the totals and the counts to zero.
  void reset_totals(int device = 0) const { detail::check(snug_reset_totals(get(), device)); }

  /// Starts a recording: see `snug_start_recording`.
  void start_recording(const std::string& path) const {
    detail::check(snug_start_recording(get(), path.c_str()));
  }
  /// Ends the recording: see `snug_stop_recording`.
  void stop_recording() const { detail::check(snug_stop_recording(get())); }
  /// Marks the end of a step in the recording.
  void mark_step() const { detail::check(snug_mark_step(get())); }

  /// Returns the backend's name: see `snug_backend`.
  [[nodiscard]] std::string_view backend() const {
    const char* name = nullptr;
    detail::check(snug_backend(get(), &name));
    return name;
  }

  /// Returns the number of devices.
  [[nodiscard]] int device_count() const {
    int count = 0;
    detail::check(snug_device_count(get(), &count));
    return count;
  }

  /// Returns the C handle, for the calls that have no method here.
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
