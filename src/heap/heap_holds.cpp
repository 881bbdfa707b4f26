// The part of Heap that keeps blocks for users that no event can be asked about: graphs, which may
// be launched at any time, and other processes.
#include <algorithm>

#include "heap/heap.hpp"

namespace snug {

void Heap::begin_capture(const Capture& capture) {
  // The last chance to cover the frees so far, which the capture may need when memory is short.
  order_.fence_distrusted(0);
  collect();
  order_.begin_capture(capture);
}

void Heap::admit(Stream& stream, const char* action) {
  if (order_.captures().empty()) refuse_capturing(action);
  if (const auto id = order_.attached_id(stream.handle)) stream.id = *id;
  const TimelineId timeline = timeline_of(stream);
  for (const Capture& capture : order_.captures()) order_.note_capture(timeline, capture.pool);
}

// In its own pool, a block of a captured stream stays with that stream, whose order protects it.
void Heap::hold_for_graphs(Block* block) {
  for (const Capture& capture : order_.captures()) {
    // The release of a pool waits for the launches on each arena's own device only.
    const bool own = capture == Capture{block->arena->account.pool(), &order_.device()};
    if (const TimelineId timeline = order_.find(block->stream); own && order_.captured(timeline)) {
      order_.note_capture(timeline, capture.pool);
      continue;
    }
    std::vector<Hold>& holds = users_of(block).holds;
    const Hold hold{capture.pool, capture.device};
    if (std::ranges::find(holds, hold) == holds.end()) holds.push_back(hold);
  }
}

Secret Heap::export_block(Block* block, const Secret& fresh) {
  if (block->arena->strategy->pages_of(*block).pages.empty()) {
    fail(Cause::unsupported, "cannot export {}: only the paged strategy shares its memory",
         to_pointer(block->address));
  }
  std::optional<Secret>& secret = users_of(block).secret;
  if (!secret) secret = fresh;
  return *secret;
}

Backing Heap::hold_for_import(Address address, const Secret& secret, HoldId id) {
  Block* block = live_.find(address);
  if (block == nullptr || !block->shared || users_.at(block).secret != secret) {
    fail(Cause::invalid_pointer, "its owner has freed it");
  }
  if (block->arena->asleep) fail(Cause::invalid_argument, "its pool is asleep");
  Backing backing = block->arena->strategy->pages_of(*block);
  backing.size = block->requested;
  users_.at(block).holds.push_back({id, nullptr});
  return backing;
}

bool Heap::imported(const Arena& arena) const {
  const auto by_process = [&](const Block* block, const std::vector<Hold>& holds) {
    return block->arena == &arena &&
           std::ranges::find(holds, nullptr, &Hold::device) != holds.end();
  };
  return std::ranges::any_of(
             users_, [&](const auto& each) { return by_process(each.first, each.second.holds); }) ||
         std::ranges::any_of(
             pending_, [&](const Pending& each) { return by_process(each.block, each.holds); });
}

// A graph's last launch may still be running, on any stream of its device.
void Heap::drop_hold(HoldId id) {
  const auto drop = [&](std::vector<Hold>& holds, const auto& wait_for) {
    for (const Hold& hold : holds) {
      if (hold.id == id && hold.device != nullptr) wait_for(StreamName::all_of(*hold.device));
    }
    std::erase_if(holds, [&](const Hold& hold) { return hold.id == id; });
  };
  progress_.reset();
  for (auto& each : users_) {
    drop(each.second.holds, [&](StreamName name) { each.second.streams.push_back(name); });
  }
  for (Pending& pending : pending_) {
    drop(pending.holds, [&](StreamName name) {
      pending.others.push_back(order_.mark_remote(timeline_of(name), pending.block->size));
    });
  }
}

}  // namespace snug
