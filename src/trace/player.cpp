#include "trace/player.hpp"

#include <algorithm>
#include <utility>

#include "backend/sim/sim_backend.hpp"
#include "features/streams/record_stream.hpp"
#include "trace/limits.hpp"

namespace snug {

std::unique_ptr<Instance> simulate(const Settings& settings, std::size_t capacity) {
  const sim::Options machine{.capacity = std::min(capacity, max_bytes)};
  return std::make_unique<Instance>(std::make_shared<sim::SimBackend>(machine), settings);
}

Player::Player(const Trace& trace, Instance& runtime)
    : trace_(trace),
      runtime_(runtime),
      allocator_(runtime.heaps.at(0)),
      next_(trace.events.begin()),
      buffers_(trace.slots),
      pools_(trace.pools.size(), no_pool) {
  if (runtime.spilling.is_on() && !trace.launches.empty()) launcher_.emplace(trace, runtime);
  const std::size_t count = std::min(trace.streams, limits::replayed_streams);
  streams_.reserve(count);
  undo_on_failure(
      [&] {
        while (streams_.size() < count) {
          streams_.push_back(allocator_.device().streams().create_stream());
          attach(allocator_, streams_.back());
        }
      },
      [&] { destroy_streams(); });
}

Player::~Player() {
  launcher_.reset();
  report_on_failure([&] {
    for (void* buffer : buffers_) allocator_.free(buffer, nullptr);
    for (std::uint32_t index = 0; index < pools_.size(); ++index) release_pool(index);
    destroy_streams();
  });
}

void Player::destroy_streams() {
  for (; streams_.size() > 1; streams_.pop_back()) {
    detach(HeapLock(allocator_), streams_.back());
    allocator_.device().streams().destroy_stream(streams_.back());
  }
}

void Player::play_next() {
  const TraceEvent& event = *next_;
  switch (event.action) {
    case Action::allocate:
    case Action::restore:
      buffers_[event.slot] = allocate(event);
      if (launcher_)
        launcher_->note_buffer(event.slot, {to_address(buffers_[event.slot]), event.size});
      break;
    case Action::free: {
      void*& buffer = buffers_[event.slot];
      if (SimulatedKernels* queued = kernels()) queued->order_before(stream(event.stream));
      if (!event.manner.device_synced || !allocator_.try_free_device_synced(buffer)) {
        allocator_.free(buffer, stream(event.stream));
      }
      buffer = nullptr;
      break;
    }
    case Action::use:
      record_stream(allocator_, buffers_[event.slot], stream(event.stream));
      break;
    case Action::trim:
      trim(allocator_, event.size);
      break;
    case Action::release_pool:
      release_pool(trace_.sites[event.site].pool);
      break;
    case Action::step:
      break;
  }
  ++played_;
  ++next_;
}

void Player::play_until(std::size_t count, std::string_view task, const Progress& progress) {
  for (; played_ < count; play_next()) notify(progress, task, played_, count);
}

void Player::try_out(const TraceEvent& request) {
  allocator_.free(allocate(request), stream(request.stream));
}

void* Player::allocate(const TraceEvent& event) {
  const Order order = event.manner.order;
  return allocator_.allocate(event.size, order == Order::idle ? any_stream() : stream(event.stream),
                             std::size_t{1} << event.manner.alignment_log2, order == Order::host,
                             {pool(trace_.sites[event.site].pool)});
}

// A pool that is used after its release has slept, and starts anew.
PoolId Player::pool(std::uint32_t index) {
  if (index != 0 && pools_[index] == no_pool && open_pools_ < limits::replayed_pools) {
    const TracePool& pool = trace_.pools[index];
    // A graph needs only its addresses kept, so its pages may spill.
    const Pin kept =
        runtime_.spilling.is_on() && pool.spill != Spill::never ? Pin::addresses : Pin::pages;
    pools_[index] = runtime_.pools().add(
        {pool.tag, pool.strategy, pool.keeps_pages ? kept : Pin::none, {}, pool.spill});
    ++open_pools_;
  }
  return pools_[index];
}

void Player::release_pool(std::uint32_t index) {
  if (pools_[index] == no_pool) return;
  runtime_.graphs.release_pool(std::exchange(pools_[index], no_pool));
  --open_pools_;
}

}  // namespace snug
