// The part of User that launches as the driver hooks do, and follows pages that move.
#include "api/status.hpp"
#include "model/host_memory.hpp"
#include "model/user.hpp"
#include "support/hooked_launch.hpp"

namespace snug::model {

std::vector<Address> User::words_for(std::span<const Region* const> regions) {
  std::vector<Address> words;
  const bool vague = setup_.launches == Launches::vague;
  for (const Region* region : regions) {
    if (!vague || words_dice_.one_in(2))
      words.push_back(region->address + words_dice_.below(region->size));
  }
  if (!vague) return words;
  if (!buffers().empty() && words_dice_.one_in(4)) {
    const Buffer& other = words_dice_.pick(buffers());
    words.push_back(words_dice_.one_in(2) ? other.address : other.end());
  }
  words.push_back(words_dice_.below(unlimited));
  return words;
}

void User::announce(const Launch& launch, const std::function<void()>& enqueue) {
  spilling::Spilling& spilling = handles_->runtime.spilling;
  require_ok(call([&] {
    return status_of([&] {
      const HookedLaunch hooked(spilling, launch);
      const host_memory::Exempt exempt;
      enqueue();
    });
  }));
}

void User::queue(std::span<const Region* const> regions, const Lane& lane, Launch::Kind kind) {
  const auto enqueue = [&] {
    if (captured(lane)) return;
    for (const Region* region : regions) {
      device_of(lane).launch(lane.handle, region->address, region->size);
    }
  };
  if (setup_.launches == Launches::unseen) {
    enqueue();
  } else {
    announce({kind, static_cast<std::uint32_t>(regions.size()), words_for(regions)}, enqueue);
  }
}

bool User::may_run_again(const Buffer& buffer) const {
  const Lane* own = lane_numbered(buffer.lane);
  const auto pool = pools_.find(buffer.pool);
  const bool of_graphs =
      buffer.pool != no_pool && (pool == pools_.end() || pool->second.for_graphs);
  return own != nullptr && !captured(*own) && buffer.kind == Kind::device && !buffer.asleep &&
         !of_graphs;
}

void User::run_kernel(const std::vector<Address>& addresses, Launch::Kind kind) {
  const Buffer& first = *ledger_.find(addresses.front());
  if (!may_run_again(first)) return;
  std::vector<const Region*> regions;
  for (const Address address : addresses) {
    Buffer& buffer = *ledger_.find(address);
    if (buffer.lane != first.lane || !may_run_again(buffer)) continue;
    log("run a kernel on {:#x}", address);
    buffer.used = true;
    regions.push_back(&buffer);
  }
  queue(regions, *lane_numbered(first.lane), kind);
}

void User::free_and_read(Address temporary, Address other) {
  const Buffer buffer = *ledger_.find(temporary);
  if (setup_.launches == Launches::unseen || !may_run_again(buffer)) return;
  free(temporary);
  // A limit on the cache may have taken the memory at once.
  if (!machine_->origin_of(buffer.address) || !machine_->origin_of(buffer.end() - 1)) return;
  const std::array before{machine_->byte_at(buffer.address), machine_->byte_at(buffer.end() - 1)};
  const std::uint64_t moves = moves_seen_;
  log("read {:#x} after its free", temporary);
  announce({.words = std::array{temporary, other}}, [] {});
  require(before[0] == machine_->byte_at(buffer.address) &&
              before[1] == machine_->byte_at(buffer.end() - 1),
          "a freed temporary's contents changed");
  if (moves_seen_ > moves) ++operations_["move of a freed temporary"];
}

void User::make_resident(int device, const std::vector<Address>& addresses) {
  std::vector<const void*> pointers;
  for (const Address address : addresses) {
    const Buffer& buffer = *ledger_.find(address);
    if (buffer.device == device && buffer.kind == Kind::device)
      pointers.push_back(to_pointer(buffer.end() - 1));
  }
  log("make {} buffers resident on device {}", pointers.size(), device);
  const std::vector<std::byte> before = bytes_of_graphs();
  const std::uint64_t moves = moves_seen_;
  const snug_status status =
      call([&] { return snug_make_resident(handle(), device, pointers.data(), pointers.size()); });
  const bool late = status == SNUG_ERROR_UNSUPPORTED && ever_stalled_ && last_error_has("finish");
  worked(status, late || excused_by_capture(status));
  require(bytes_of_graphs() == before, "a graph's contents changed");
  if (moves_seen_ > moves) ++operations_["move on request"];
}

void User::set_stalled(std::size_t lane, bool stalled) {
  device_of(lanes_[lane]).streams().set_stalled(lanes_[lane].handle, stalled);
  ever_stalled_ = ever_stalled_ || stalled;
}

void User::expose(Address address) {
  Buffer& buffer = *ledger_.find(address);
  spilling::Spilling::expose(handles_->runtime.heaps.at(buffer.device, buffer.kind), {address, 1});
  buffer.exposed = true;
}

std::vector<std::byte> User::bytes_of_graphs() {
  std::vector<std::byte> bytes;
  if (!setup_.settings.spill) return bytes;
  for (const Graph& graph : graphs_) {
    for (const Region& region : graph.regions) {
      if (region.extents.empty()) continue;
      bytes.push_back(machine_->byte_at(region.address));
      bytes.push_back(machine_->byte_at(region.end() - 1));
    }
  }
  return bytes;
}

void User::follow_moves() {
  if (!setup_.settings.spill) return;
  std::uint64_t moves = 0;
  for (LockedHeap* heap : handles_->runtime.heaps.started()) moves += heap->stats().counts.moves;
  if (moves == moves_seen_) return;
  log("pages have moved");
  operations_["move"] += moves - std::exchange(moves_seen_, moves);
  require(!capturing(), "pages moved during a capture");
  ledger_.follow_moves([&](const Buffer& buffer, const sim::Extent& extent) {
    const auto has_page = [&](const Region& import) {
      return std::ranges::count(import.extents, extent.page, &sim::Extent::page) > 0;
    };
    return buffer.exposed || reached_by_peers_.contains(buffer.device) ||
           std::ranges::any_of(imports_, has_page);
  });
  follow_graphs_to_new_pages();
}

// The machine's own peaks, which also show what a call has taken and given back.
void User::check_peaks() {
  if (!setup_.settings.spill) return;
  for (LockedHeap* heap : handles_->runtime.heaps.started()) {
    if (heap->kind() != Kind::device) continue;
    const sim::Outstanding peaks = machine_->device(heap->index()).memory().take_peaks();
    require(peaks.page_bytes <= heap->limits().hard, "more was held than the hard limit");
    require(peaks.host_page_bytes <= spill_limit(), "more has spilled than the limit");
    if (peaks.host_page_bytes > setup_.machine.traits.granularity) ++operations_["spill"];
  }
}

std::size_t User::spill_limit() const {
  const std::size_t host = setup_.machine.host_capacity;
  return std::min(setup_.settings.spill.value_or(0).of(host), host);
}

}  // namespace snug::model
