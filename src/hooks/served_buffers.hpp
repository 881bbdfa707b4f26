#pragma once

#include "hooks/account.hpp"
#include "hooks/known_streams.hpp"

namespace snug::hooks {

// The buffers that were asked of a driver, and came from the heap. A **plain** one is cudaMalloc's:
// it is good on any stream. The others are stream-ordered. Thread-safe.
class ServedBuffers {
 public:
  struct Buffer {
    bool plain = false;
  };

  // The size is above zero and at most max_bytes, and the stream is not capturing. For a plain
  // buffer it is any_stream().
  void* allocate(Instance& allocator, std::size_t size, int device, StreamHandle stream);
  void* allocate_fast(std::size_t size, const KnownStream& stream);  // Null if it cannot.

  // Empty unless a served buffer starts there.
  static std::optional<Buffer> find(LockedHeap& locked, void* pointer);

  // These are false, and change nothing, in the same case. If one throws, the buffer is live unless
  // the error says otherwise.
  bool free_fast(void* pointer, const KnownStream& stream);
  bool free(Instance& allocator, LockedHeap& locked, void* pointer, const KnownStream& stream);
  // For a plain buffer whose device has been waited for.
  bool free_idle(LockedHeap& locked, void* pointer);
  // When nobody has waited, and no stream is named.
  bool free_after_all_work(LockedHeap& locked, void* pointer);
  // Calls take the slow path until that has served a buffer again.
  void expect_reset(int device) { state_of(device).was_reset = true; }
  // Those that the driver would lose in a reset of this device, which is idle or has been reset.
  void free_for_reset(int device);

  // Of the served buffer that starts there. No other buffer ever has the same, nor does the driver.
  std::uint64_t id_of(LockedHeap& locked, Address address);

  // Calls `step` with the locked heap and the account, if the device has served any buffer.
  template <typename Step>
  void with_account(int device, const Step& step) {
    if (LockedHeap* locked = heap_of(device)) step(HeapLock(*locked), state_of(device).account);
  }
  [[nodiscard]] LockedHeap* heap_of(int device) { return state_of(device).heap; }

 private:
  struct Device {
    std::atomic<LockedHeap*> heap = nullptr;
    std::atomic<bool> was_reset = false;  // And may not have started again.
    // Under the heap's lock.
    Account account;
    std::unordered_map<Address, std::uint64_t> ids;  // Those that were asked for.
  };

  Device& state_of(int device) { return devices_.at(static_cast<std::size_t>(device)); }
  LockedHeap* fast_heap_of(int device);  // Null if calls must take the slow path.
  void* adopt(const HeapLock& heap, Address address);
  template <typename Free>
  bool free_block(const HeapLock& heap, Block* block, const Free& free);
  template <typename Free>
  bool free_with(LockedHeap& locked, void* pointer, const Free& free);

  std::array<Device, max_devices> devices_;
  std::atomic<std::uint64_t> next_id_ = std::uint64_t{1} << 62;
};

}  // namespace snug::hooks
