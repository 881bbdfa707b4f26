#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "backend/sim/sim_backend.hpp"
#include "support/failure.hpp"
#include "support/instance.hpp"

namespace snug {

// An allocator on a simulated machine. At the end it checks the statistics, that no rule of the
// driver was broken, and that tearing down gives everything back.
struct Rig {
  explicit Rig(const sim::Options& options = {}, const Settings& settings = {},
               Kind kind = Kind::device)
      : machine(std::make_shared<sim::SimBackend>(options)),
        runtime(std::make_unique<Instance>(machine, settings)),
        allocator(runtime->heaps.at(0, kind)),
        device(machine->device(0)),
        streams(device.streams()) {}

  ~Rig() {
    verify(*HeapLock(allocator));
    EXPECT_EQ(held(), outstanding().page_bytes);
    runtime.reset();
    EXPECT_EQ(machine->violations(), std::vector<std::string>());
    for (int i = 0; i < machine->device_count(); ++i) {
      for (const Kind kind : kinds) {
        EXPECT_EQ(machine->device(i).memory(kind).outstanding(), sim::Outstanding());
      }
      EXPECT_EQ(machine->device(i).streams().event_count(), i == 0 ? events_refused : 0);
    }
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  // Allocates, and has the machine check that the memory was safe to hand out.
  void* allocate(std::size_t size, StreamHandle stream = nullptr, std::size_t alignment = 1) {
    void* pointer = allocator.allocate(size, stream, alignment);
    device.claim(stream, to_address(pointer), size);
    return pointer;
  }

  void* allocate_for_host(std::size_t size, StreamHandle stream = nullptr,
                          std::size_t alignment = 1) {
    void* pointer = allocator.allocate(size, stream, alignment, /*for_host=*/true);
    device.claim_for_host(to_address(pointer), size);
    return pointer;
  }

  // Allocates, and queues a kernel on the buffer.
  void* use(std::size_t size, StreamHandle stream = nullptr) {
    void* pointer = allocate(size, stream);
    launch(pointer, size, stream);
    return pointer;
  }

  // Allocates from a pool, and queues a kernel on the buffer.
  void* use_in(PoolId pool, std::size_t size, StreamHandle stream = nullptr) {
    void* pointer = allocator.allocate(size, stream, 1, false, {pool});
    device.claim(stream, to_address(pointer), size);
    launch(pointer, size, stream);
    return pointer;
  }

  [[nodiscard]] PoolId new_pool(Pool pool = {}) const {
    return runtime->pools().add(std::move(pool));
  }

  // Runs `body` while the streams are being captured into a pool.
  template <typename Body>
  void capture(PoolId pool, std::initializer_list<StreamHandle> captured, const Body& body) {
    runtime->graphs.begin_capture(pool, 0);
    for (StreamHandle stream : captured) streams.set_capturing(stream, true);
    body();
    for (StreamHandle stream : captured) streams.set_capturing(stream, false);
    runtime->graphs.end_capture(pool, 0);
  }

  // Marks the first and the last bytes of a buffer, and those around each page boundary.
  void stamp(void* pointer, std::size_t size, std::uint8_t seed) {
    for_each_stamp(size, seed, [&](std::size_t offset, std::uint8_t value) {
      device.transfers().copy(to_address(pointer) + offset, to_address(&value), 1, nullptr);
    });
    streams.synchronize(nullptr);
  }

  bool stamped(void* pointer, std::size_t size, std::uint8_t seed) {
    bool same = true;
    for_each_stamp(size, seed, [&](std::size_t offset, std::uint8_t value) {
      std::uint8_t found = 0;
      device.transfers().copy(to_address(&found), to_address(pointer) + offset, 1, nullptr);
      same = same && found == value;
    });
    streams.synchronize(nullptr);
    return same;
  }

  template <typename Visit>
  static void for_each_stamp(std::size_t size, std::uint8_t seed, const Visit& visit) {
    for (std::size_t offset = 0; offset + 1 < size; offset += mib) {
      visit(offset, static_cast<std::uint8_t>(1 + ((seed + (offset / mib)) % 255)));
    }
    visit(size - 1, static_cast<std::uint8_t>(seed | 1));
  }

  void launch(void* pointer, std::size_t size, StreamHandle stream) {
    device.launch(stream, to_address(pointer), size);
  }
  void free(void* pointer, StreamHandle stream = nullptr) { allocator.free(pointer, stream); }

  // Allocates `count` buffers, then frees every other one. Returns the survivors.
  std::vector<void*> checkerboard(std::size_t count, std::size_t size,
                                  StreamHandle stream = nullptr) {
    std::vector<void*> all(count);
    for (void*& pointer : all) pointer = use(size, stream);
    std::vector<void*> survivors;
    for (std::size_t i = 0; i < count; ++i) {
      if (i % 2 == 0) {
        free(all[i], stream);
      } else {
        survivors.push_back(all[i]);
      }
    }
    return survivors;
  }

  StreamHandle attached_stream() {
    StreamHandle stream = streams.create_stream();
    attach(allocator, stream);
    return stream;
  }

  sim::Outstanding outstanding() { return device.memory(allocator.kind()).outstanding(); }
  std::size_t held() { return allocator.stats().held.all.current(); }
  std::uint64_t waits() { return machine->calls(sim::Call::wait); }

  std::shared_ptr<sim::SimBackend> machine;
  std::unique_ptr<Instance> runtime;
  LockedHeap& allocator;
  sim::SimDevice& device;
  sim::SimStreams& streams;
  std::size_t events_refused = 0;  // That device 0 was made to fail to destroy.
};

inline const Settings with_segments{.strategy = StrategyName::segments};
inline const Settings with_buffers{.strategy = StrategyName::buffers};
inline constexpr std::array strategies{StrategyName::paged, StrategyName::segments,
                                       StrategyName::buffers};

inline sim::Options without_aliases(sim::Options options = {}) {
  options.traits.can_alias = false;
  return options;
}

}  // namespace snug
