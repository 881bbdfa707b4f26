#pragma once

#include <cstddef>
#include <mutex>
#include <string>

#include "base/settings.hpp"
#include "heap/heap.hpp"
#include "runtime/address_book.hpp"
#include "runtime/pressure_hooks.hpp"

namespace snug {

// As a stream argument: all work queued on the device.
inline StreamHandle any_stream() {
  return to_pointer(unlimited);
}

// One device's heap behind its lock, with the limits and the steps for short memory.
class DeviceAllocator {
 public:
  DeviceAllocator(Backend& backend, int index, const Settings& settings, AddressBook& book,
                  PressureHooks& hooks);

  // Null for zero bytes.
  void* allocate(std::size_t size, StreamHandle stream, std::size_t alignment = min_alignment);
  void free(void* pointer, StreamHandle stream);
  // Frees on the stream that allocated the buffer, for callers that can only repeat its handle.
  // That may by now be capturing, recycled, or another thread's stream. If the driver refuses the
  // handle, this frees without it and then throws.
  void free_as_allocated(void* pointer, StreamHandle stream);
  void record_stream(void* pointer, StreamHandle stream);

  // An attached stream must be detached before it is destroyed. Detaching works even if it throws.
  void attach(StreamHandle stream);
  void detach(StreamHandle stream);

  // Waits for the frees so far if need be, and releases pages until at most `keep` bytes are
  // cached.
  void trim(std::size_t keep);
  // These return the old value.
  std::size_t set_hard_limit(std::size_t limit);
  std::size_t set_release_threshold(std::size_t threshold);

  Stats stats();
  Counts counts();
  void reset_peaks();
  void reset_totals();
  void verify();
  // As Heap::close.
  void close();

  [[nodiscard]] Device& device() const { return device_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Stream identify(StreamHandle handle, const char* action);
  Stream identify_real(StreamHandle handle, const char* action);
  Block* live_block(void* pointer, const char* action);
  Address allocate_when_short(Lock& lock, const Request& request);
  Address allocate_after_waiting(Lock& lock, const Request& request);
  // Waits for one more of the frees up to `tick`, without the lock. False if none is left.
  bool wait_for_a_free(Lock& lock, Tick tick);
  void release_excess();
  [[noreturn]] void out_of_memory(std::size_t size, std::string refusal);

  Device& device_;
  Streams& streams_;
  const int index_;
  const std::string label_;
  const std::size_t total_;
  const AddressBook& book_;
  PressureHooks& hooks_;
  BookedMemory memory_;

  std::mutex mutex_;  // Guards what follows.
  Heap heap_;
  std::size_t release_threshold_;
};

}  // namespace snug
