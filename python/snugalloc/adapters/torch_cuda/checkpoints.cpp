// Which buffers of a pool are live. torch.compile's graph trees go back to an earlier set to record
// another branch.
#include <algorithm>

#include "allocator.hpp"
#include "layout.hpp"

namespace snug::torch_cuda {
namespace {

struct Checkpoint final : caching::AllocatorState {
  snug_pool pool = 0;
  std::map<void*, snug_event> buffers;
};

}  // namespace

bool Allocator::checkPoolLiveAllocations(c10::DeviceIndex device, PoolId id,
                                         const std::unordered_set<void*>& expected) {
  const auto live = Layout(device).live_buffers(pools_.pool_of(device, id));
  return live.size() == expected.size() &&
         std::ranges::all_of(expected, [&](void* buffer) { return live.contains(buffer); });
}

std::shared_ptr<caching::AllocatorState> Allocator::getCheckpointState(c10::DeviceIndex device,
                                                                       PoolId id) {
  auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->pool = pools_.pool_of(device, id);
  checkpoint->buffers = Layout(device).live_buffers(checkpoint->pool);
  return checkpoint;
}

// PyTorch expects all that was live to be reported as freed, and all that is as allocated.
caching::CheckpointDelta Allocator::setCheckpointPoolState(
    c10::DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) {
  const auto checkpoint = std::dynamic_pointer_cast<Checkpoint>(state);
  TORCH_CHECK(checkpoint, "snugalloc: this is another allocator's checkpoint");
  caching::CheckpointDelta delta;
  std::map<void*, snug_event> missing = checkpoint->buffers;
  for (const auto& [address, buffer] : Layout(device).live_buffers(checkpoint->pool)) {
    delta.ptrs_freed.push_back(address);
    const auto wanted = missing.find(address);
    if (wanted != missing.end() && wanted->second.requested == buffer.requested) {
      missing.erase(wanted);
    } else {
      free(address);
    }
  }
  for (const auto& [address, buffer] : missing) {
    allocate_with(buffer.requested, {.struct_size = sizeof(snug_malloc_options),
                                     .stream = buffer.stream,
                                     .device = device,
                                     .pool = checkpoint->pool,
                                     .address = address});
  }
  for (const auto& [address, buffer] : checkpoint->buffers) {
    delta.dataptrs_allocd.emplace_back(address, address, &free, c10::Device(gpu_type, device));
  }
  return delta;
}

}  // namespace snug::torch_cuda
