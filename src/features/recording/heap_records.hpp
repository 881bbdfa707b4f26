#pragma once

#include <bit>
#include <unordered_map>

#include "features/recording/encoder.hpp"
#include "runtime/heap_lock.hpp"

namespace snug::recording {

static_assert(any_stream_id + 1 == any_stream_code && default_stream_id + 1 == default_stream_code);
static_assert(static_cast<int>(Kind::device) == 0 && static_cast<int>(Kind::managed) == 1 &&
              static_cast<int>(Kind::pinned) == 2 && static_cast<int>(Kind::write_combined) == 3);

inline std::uint64_t flag_if(bool set, std::uint64_t flag) {
  return set ? flag : 0;
}

// What it takes to begin a heap's records, gathered first since that can fail.
struct HeapSurvey {
  explicit HeapSurvey(const HeapLock& heap)
      : total(heap.memory().info().total), name(heap.owner.device().name()) {
    heap->live.table.for_each([&](const Block& block) { blocks.push_back(&block); });
    std::ranges::sort(blocks, {}, &Block::address);
  }

  std::size_t total;
  std::string name;
  std::vector<const Block*> blocks;  // The live ones, in order.
};

// Writes the records of one heap to a sink, whose `add` is as Recorder's. Every call comes under
// the heap's lock, and throws only what the sink does.
template <typename Sink>
class HeapRecords {
 public:
  HeapRecords(const HeapLock& heap, Sink& sink)
      : sink_(sink),
        owner_(heap.owner),
        heap_(*heap),
        id_((static_cast<std::uint64_t>(owner_.index()) * kinds.size()) +
            static_cast<std::uint64_t>(owner_.kind())) {}

  // The heap as it is now, with its pools and live buffers.
  void begin(const HeapSurvey& survey) {
    add(Type::heap, static_cast<std::uint64_t>(owner_.index()),
        static_cast<std::uint64_t>(owner_.kind()), survey.total, heap_.limits.hard + 1,
        std::string_view(name_of(owner_.strategy().name)), std::string_view(survey.name));
    add(Type::held, heap_.stats.held.all.current());
    if (heap_.stats.spilled.current() > 0) add(Type::spilled, heap_.stats.spilled.current());
    for (const auto& [pool, arena] : heap_.arenas.pools) {
      add_pool(arena.plan);
      if (arena.usage.pin == Pin::addresses) add(Type::capture, pool);
      if (arena.asleep()) add(Type::sleep, pool);
    }
    for (const Block* block : survey.blocks) add_inherited(*block);
    for (const auto& [pool, arena] : heap_.arenas.pools) {
      if (arena.released()) add(Type::release, pool);
    }
  }

  void add_allocation(const Block& block, const Request& request) {
    add_buffer(Type::allocate, block, request.size, request.stream.id + 1, request.pool,
               flags_of(request), alignment_of(request), number_of(request.stack));
  }

  void add_free(const Block& block, const Stream& stream) const {
    StreamTable& streams = heap_.order.streams;
    const bool synced = stream.id == block.stream && streams[streams.find(stream.id)].device_synced;
    add_buffer(Type::free, block, stream.id + 1,
               flag_if(synced, device_synced_flag) | flag_if(stream.capturing, capturing_flag));
  }

  void add_failure(const Request& request, std::size_t device_free) {
    add(Type::failure, request.size, request.stream.id + 1, request.pool, flags_of(request),
        alignment_of(request), heap_.stats.held.all.current(), device_free, heap_.limits.hard + 1,
        heap_.stats.spilled.current(), heap_.overflow.limit, number_of(request.stack));
  }

  void add_pool(const ArenaPlan& plan) const {
    add(Type::pool, plan.pool,
        flag_if(plan.pin == Pin::pages, keeps_pages_flag) |
            flag_if(plan.own_memory != nullptr, own_memory_flag) |
            flag_if(plan.spill == Spill::never, stays_on_device_flag) |
            flag_if(plan.spill == Spill::first, spills_first_flag),
        std::string_view(name_of(plan.strategy)), std::string_view(plan.tag));
  }

  template <typename... Fields>
  void add(Type type, const Fields&... fields) const {
    sink_.add([&](Encoder& encoder) { encoder.record(type, id_, fields...); });
  }

  template <typename... Fields>
  void add_buffer(Type type, const Block& block, const Fields&... fields) const {
    sink_.add([&](Encoder& encoder) {
      encoder.record(type, id_, encoder.address(block.address), fields...);
    });
  }

 private:
  static std::uint64_t flags_of(const Request& request) {
    return flag_if(request.order != Order::stream, for_host_flag) |
           flag_if(request.stream.capturing, capturing_flag);
  }

  static std::uint64_t alignment_of(const Request& request) {
    if (request.alignment <= min_alignment) return 0;
    return static_cast<std::uint64_t>(std::countr_zero(request.alignment));
  }

  void add_inherited(const Block& block) {
    add_buffer(Type::inherit, block, block.requested, block.stream + 1, block.arena->plan.pool,
               flag_if(block.needs_idle, for_host_flag), std::uint64_t{0},
               number_of(heap_.stacks ? heap_.stacks->of(block) : nullptr));
    if (!block.shared) return;
    for (const StreamName& name : heap_.pending.users().at(&block).streams)
      add_buffer(Type::use, block, name.id + 1);
  }

  // Defines what the file lacks of the stack. Zero for none, also if there is no memory to do so.
  std::uint64_t number_of(const StackNode* stack) {
    if (stack == nullptr) return 0;
    if (const auto known = stacks_.find(stack); known != stacks_.end()) return known->second;
    std::uint64_t number = 0;
    report_on_failure([&] { number = define(stack); });
    return number;
  }

  std::uint64_t define(const StackNode* stack) {
    std::vector<const StackNode*> missing;
    for (; stack != nullptr && !stacks_.contains(stack); stack = stack->caller)
      missing.push_back(stack);
    std::uint64_t number = stack != nullptr ? stacks_.at(stack) : 0;
    for (; !missing.empty(); missing.pop_back()) {
      const Frame& frame = *missing.back()->frame;
      const auto [entry, is_new] = frames_.try_emplace(&frame, frames_.size() + 1);
      if (is_new) {
        add(Type::frame, std::uint64_t{frame.line}, std::string_view(frame.function),
            std::string_view(frame.file));
      }
      stacks_.emplace(missing.back(), stacks_.size() + 1);
      add(Type::stack, std::exchange(number, stacks_.size()), entry->second);
    }
    return number;
  }

  Sink& sink_;
  const LockedHeap& owner_;
  Heap& heap_;
  const std::uint64_t id_;
  // Their numbers in the file, which count the records that define them.
  std::unordered_map<const Frame*, std::uint64_t> frames_;
  std::unordered_map<const StackNode*, std::uint64_t> stacks_;
};

}  // namespace snug::recording
