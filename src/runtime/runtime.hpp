#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/device_allocator.hpp"
#include "runtime/process.hpp"
#include "runtime/registrations.hpp"
#include "runtime/sharing/exporter.hpp"
#include "runtime/sharing/importer.hpp"
#include "runtime/sleeping_pools.hpp"
#include "runtime/worker.hpp"

namespace snug {

// One backend's heaps, one for each device and kind, started on first use. Thread-safe.
//
// Locks are taken in this order: that of sleep or the importer's, the deferred frees' drain, this
// class's, a heap's, and then any of the rest, which are never held together, but for a
// recorder's own.
class Runtime final : private ProcessListener {
 public:
  explicit Runtime(const Settings& settings);
  Runtime(std::shared_ptr<Backend> backend, Settings settings);
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  DeviceAllocator& device(int index, Kind kind = Kind::device) {
    const std::size_t slot = slot_of(index, kind);
    DeviceAllocator* found =
        slot < started_.size() ? started_[slot].load(std::memory_order_acquire) : nullptr;
    return found != nullptr ? *found : start(index, kind);
  }
  // The same check, without starting anything.
  void check_device(int index) const;

  // The heap to ask about a pointer. It still has to check that the pointer is live.
  [[nodiscard]] DeviceAllocator& device_of(const void* pointer) const;
  [[nodiscard]] DeviceAllocator* find_device_of(Address address) const {
    return book_.owner_of(address);
  }

  // The pointer is not null, and most likely of this kind.
  void free(void* pointer, StreamHandle stream, Kind kind = Kind::device) {
    free_with(pointer, kind, [=](DeviceAllocator& heap) { return heap.try_free(pointer, stream); });
  }

  void free_warily(void* pointer, Kind kind = Kind::device) {
    free_with(pointer, kind, [=](DeviceAllocator& heap) { return heap.try_free_warily(pointer); });
  }

  // A null stream is the default stream of device `index`.
  void record_stream(void* pointer, int index, StreamHandle stream);

  // Calls no driver, and waits for no thread that does.
  void free_deferred(void* pointer, bool handed_over = false);

  // For every heap: a buffer of any kind and device may be used on the stream.
  void attach(int index, StreamHandle stream);
  void detach(int index, StreamHandle stream);

  void release_pool(PoolId pool);
  void begin_capture(PoolId pool, int index);
  void end_capture(PoolId pool, int index);
  // Waits for what is queued on every device in use. False, at once, if that would break a capture.
  [[nodiscard]] bool wait_for_all_work();

  // Lets device `index` use the device memory of `peer`. False if the hardware cannot.
  bool enable_peer_access(int index, int peer);
  // Zero for never. Returns the old value.
  std::chrono::milliseconds set_idle_reclaim(std::chrono::milliseconds period);

  // Of the file. Only the API layer starts a recording: the command's own runtimes never do.
  enum class Creation : std::uint8_t { at_once, on_first_request };
  void start_recording(std::string_view pattern, Creation creation);
  // Throws the error that ended the recording early, if one did. These two need no recording.
  void stop_recording();
  void mark_step();

  // False in a forked child and at exit, unless there is no driver. A free then does nothing, and
  // the allocator must not be destroyed.
  [[nodiscard]] bool may_call_driver() const {
    return state_.load(std::memory_order_relaxed) == State::running;
  }
  // In the place of such a free, so that the buffer does not count as a leak.
  [[gnu::cold]] void skip_free(void* pointer);
  void refuse_if_forked() const;

  // What the destructor does, with errors thrown rather than printed. Call nothing afterwards.
  void close();

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  PressureHooks& hooks() {
    refuse_if_forked();
    return hooks_;
  }
  Pools& pools() {
    refuse_if_forked();
    return pools_;
  }
  // Those that have started.
  [[nodiscard]] std::vector<DeviceAllocator*> heaps() const;
  SleepingPools& sleeping() { return sleeping_; }
  sharing::Exporter& exporter() { return exporter_; }
  sharing::Importer& importer() { return importer_; }
  Registrations& registrations() { return registrations_; }
  Worker& worker() { return worker_; }

 private:
  enum class State : std::uint8_t {
    running,
    exiting,
    stuck,  // Exiting, with the worker left in the driver, where it holds a heap's lock.
    forked,
  };

  // Far beyond the table for a negative index.
  static std::size_t slot_of(int index, Kind kind) {
    return (std::size_t{static_cast<unsigned>(index)} * kinds.size()) +
           static_cast<std::size_t>(kind);
  }

  template <typename TryFree>
  void free_with(void* pointer, Kind kind, const TryFree& try_free) {
    if (!may_call_driver()) [[unlikely]] {
      skip_free(pointer);
      return;
    }
    DeviceAllocator* only = only_[static_cast<std::size_t>(kind)].load(std::memory_order_acquire);
    if (only != nullptr && try_free(*only)) return;
    DeviceAllocator& heap = device_of(pointer);
    if (!try_free(heap)) heap.refuse_to_free(pointer);
  }

  // Whichever of them fails. Throws the first error, and reports the rest.
  template <typename Step>
  void on_every_heap(const Step& step) {
    std::exception_ptr first;
    for (const auto& heap : owned_) {
      try {
        step(*heap);
      } catch (const std::exception& error) {
        if (first) report(error);
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

  DeviceAllocator& start(int index, Kind kind);
  void detach_everywhere(StreamHandle stream);
  void trim_rivals(const DeviceAllocator& heap, std::size_t lack);
  [[nodiscard]] std::vector<Streams*> devices_in_use() const;
  void carry_out(DeferredFrees::Free free);
  void work();
  void inspect() const;
  void list_leaks();

  void before_fork() override;
  void after_fork(bool in_child) override;
  void at_exit() override;
  void after_exit() override { list_leaks(); }

  const std::shared_ptr<Backend> backend_;
  const Settings settings_;
  std::atomic<State> state_ = State::running;
  std::atomic<bool> hears_of_exit_ = false;
  bool closing_ = false;
  AddressBook book_;
  PressureHooks hooks_;
  Registrations registrations_;
  DeferredFrees deferred_;
  Pools pools_;
  std::vector<std::atomic<DeviceAllocator*>> started_;
  // For each kind, set while exactly one device has started.
  std::array<std::atomic<DeviceAllocator*>, kinds.size()> only_{};
  std::atomic<std::chrono::milliseconds> idle_reclaim_;
  std::mutex mutex_;  // Guards the next four.
  std::unique_ptr<recording::Recorder> recorder_;
  std::vector<std::unique_ptr<DeviceAllocator>> owned_;
  std::vector<Attachment> attachments_;
  std::vector<Capture> captures_;
  std::mutex late_mutex_;  // Guards the next.
  std::set<Address> late_frees_;
  SleepingPools sleeping_{*this};
  sharing::Importer importer_{*this};
  sharing::Exporter exporter_{book_};
  Worker worker_;
};

}  // namespace snug
