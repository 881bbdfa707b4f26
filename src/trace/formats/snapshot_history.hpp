// One device's part of a snapshot: its events, and its segments at the end.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "trace/formats/snapshot_fields.hpp"
#include "trace/formats/snapshot_overhead.hpp"
#include "trace/formats/snapshot_stacks.hpp"
#include "trace/formats/steps.hpp"

namespace snug::snapshot {

struct Segment {
  Object object = Pickle::none;
  std::size_t size = 0;
  TraceBuilder::Id pool = 0;
  std::size_t made_at = 0;  // The index of its event, if it has one.
};
using Segments = std::map<Address, Segment>;

// A pool's id is a pair, and (0, 0) is none.
class PoolNames {
 public:
  TraceBuilder::Id of(Pickle& pickle, Object pair, TraceBuilder& builder) {
    const std::span<const Object> parts = pickle.list(pair);
    if (parts.size() != 2) return 0;
    const std::pair id{pickle.integer(parts[0]).value_or(0), pickle.integer(parts[1]).value_or(0)};
    if (id.first == 0 && id.second == 0) return 0;
    const auto [entry, added] = ids_.try_emplace(id, ids_.size() + 1);
    if (added) {
      // Its graphs will use what it has freed.
      builder.pool(entry->second) = {.tag = fmt::format("pool ({}, {})", id.first, id.second),
                                     .keeps_pages = true};
    }
    return entry->second;
  }

 private:
  std::map<std::pair<std::uint64_t, std::uint64_t>, TraceBuilder::Id> ids_;
};

// How much higher the peak is if memory counts until its other streams are done with it.
class Waits {
 public:
  void allocated(std::size_t size) {
    live_ += static_cast<double>(size);
    peak_ = std::max(peak_, live_);
    peak_with_pending_ = std::max(peak_with_pending_, live_ + static_cast<double>(pending_));
  }
  void freed(std::size_t size, bool waits) {
    live_ -= static_cast<double>(size);
    pending_ = std::min(pending_ + (waits ? size : 0), max_bytes);
  }
  void completed(std::size_t size) {
    pending_ = minus_or_zero(pending_, size);
    any_completed_ = true;
  }

  void warn(TraceBuilder& builder) const {
    const double extra = std::min(peak_with_pending_ - peak_, static_cast<double>(max_bytes));
    if (!any_completed_ || extra <= std::max<double>(peak_ / 100, mib)) return;
    builder.warn(
        fmt::format("freed memory that waited for other streams added {} to the job's peak; a "
                    "replay has no kernels, and does not wait",
                    format_size(static_cast<std::size_t>(extra))));
  }

 private:
  double live_ = 0;  // Since the start, so it may be negative.
  double peak_ = 0;
  double peak_with_pending_ = 0;
  std::size_t pending_ = 0;
  bool any_completed_ = false;
};

class DeviceHistory {
 public:
  DeviceHistory(Pickle& pickle, SnapshotStacks& stacks, TraceBuilder& builder, Object events)
      : pickle_(pickle), stacks_(stacks), builder_(builder), list_(events) {}

  void add_segment(Object object, const Fields& segment) {
    const std::size_t size = segment.size("total_size");
    segments_[segment.handle("address")] = {
        object, size, pools_.of(pickle_, segment["segment_pool_id"], builder_)};
    held_ += size;
    if (segment.optional("is_expandable") == 1U) builder_.note_expandable_segments();
  }

  void read(const std::vector<double>& step_ends, std::set<std::string>& unknown_actions) {
    const std::span<const Object> events = pickle_.list(list_);
    look_back(events);
    StepClock clock(builder_, step_ends);
    for (index_ = 0; index_ < events.size(); ++index_) {
      const Fields event(pickle_, events[index_], list_, "an event");
      const std::string_view action = pickle_.text(event["action"]);
      if (action.empty()) pickle_.reject(events[index_], "an event has no 'action'");
      if (const std::optional<double> time = event.time()) clock.advance(*time);
      if (!read_event(action, event, events[index_]) && unknown_actions.size() < 5) {
        unknown_actions.insert(quote(action));
      }
    }
    clock.finish();
    waits_.warn(builder_);
    for (const auto& [address, segment] : segments_) inherit_blocks(address, segment);
  }

  // In place of `read`, for a snapshot with no history.
  void read_state() {
    Overhead overhead;
    for (const auto& [address, segment] : segments_) {
      inherit_blocks(address, segment);
      add_overhead(overhead, pickle_, segment.object, segment.pool != 0);
    }
    builder_.set_held(held_);
    builder_.set_state(overhead);
  }

 private:
  static bool grows(std::string_view action) {
    return action == "segment_alloc" || action == "segment_map";
  }
  static bool shrinks(std::string_view action) {
    return action == "segment_free" || action == "segment_unmap";
  }

  // The file gives what is held at the end, so that at the start follows from the changes.
  void look_back(std::span<const Object> events) {
    knows_held_ = !segments_.empty();
    for (std::size_t i = events.size(); i-- > 0;) {
      const Fields event(pickle_, events[i], list_, "an event");
      const std::string_view action = pickle_.text(event["action"]);
      if (action == "free_requested") freeing_action_ = action;
      if (!grows(action) && !shrinks(action)) continue;
      knows_held_ = true;
      if (action.ends_with("map")) builder_.note_expandable_segments();
      const std::size_t size = event.size("size");
      held_ = grows(action) ? minus_or_zero(held_, size) : held_ + size;
      const auto made = grows(action) ? segments_.find(event.handle("addr")) : segments_.end();
      if (made != segments_.end()) made->second.made_at = std::max(made->second.made_at, i);
    }
    if (knows_held_) builder_.set_held(held_);
  }

  bool read_event(std::string_view action, const Fields& event, Object object) {
    if (action == "alloc") {
      const TraceBuilder::Buffer buffer = buffer_of(event, stacks_.of(object));
      builder_.allocate_at(event.handle("addr"), buffer);
      waits_.allocated(buffer.size);
    } else if (action == freeing_action_ || action == "free") {
      const TraceBuilder::Buffer buffer = buffer_of(event, no_stack);
      builder_.free_at(event.handle("addr"), buffer);
      waits_.freed(buffer.size, action == "free_requested");
    } else if (grows(action) || shrinks(action)) {
      held_ = grows(action) ? held_ + event.size("size") : minus_or_zero(held_, event.size("size"));
      builder_.set_held(held_);
      // A private pool gives up segments only once its graphs are gone.
      if (shrinks(action)) builder_.release_pool(pools_.of(pickle_, event["pool_id"], builder_));
    } else if (action == "oom") {
      builder_.fail({event.number("size"), event.stream(), stacks_.of(object)},
                    {.held = knows_held_ ? std::optional(held_) : std::nullopt,
                     .device_free = event.optional("device_free")});
    } else if (action == "free_completed") {
      waits_.completed(event.size("size"));
    } else {
      return action == "snapshot" || action == "annotate";
    }
    return true;
  }

  TraceBuilder::Buffer buffer_of(const Fields& event, StackId stack) {
    return {event.size("size"), event.stream(), stack, pool_of(event, event.handle("addr"))};
  }

  // Older releases name the pool only in the segments, so it is known for those that last.
  TraceBuilder::Id pool_of(const Fields& event, Address address) {
    if (const Object pool = event["pool_id"]; pool != Pickle::none) {
      return pools_.of(pickle_, pool, builder_);
    }
    const auto next = segments_.upper_bound(address);
    if (next == segments_.begin()) return 0;
    const auto& [start, segment] = *std::prev(next);
    return address - start < segment.size && index_ >= segment.made_at ? segment.pool : 0;
  }

  // A block that waits for a stream has been freed, and so is not live.
  void inherit_blocks(Address address, const Segment& segment) {
    const Fields fields(pickle_, segment.object, list_, "a segment");
    for (const Object object : pickle_.list(fields["blocks"])) {
      const Fields block(pickle_, object, segment.object, "a block");
      if (block["address"] != Pickle::none) address = block.handle("address");
      const std::size_t size = block.size("size");
      if (pickle_.text(block["state"]) == "active_allocated" && !builder_.has_met(address)) {
        builder_.inherit_for_good(
            {requested_of(block), fields.stream(), stacks_.of(object), segment.pool});
      }
      address += size;
    }
  }

  Pickle& pickle_;
  SnapshotStacks& stacks_;
  TraceBuilder& builder_;
  Object list_;
  Segments segments_;
  PoolNames pools_;
  Waits waits_;
  // With skip_actions=["free_requested"], it is the other event.
  std::string_view freeing_action_ = "free_completed";
  std::size_t index_ = 0;
  std::size_t held_ = 0;
  bool knows_held_ = false;
};

}  // namespace snug::snapshot
