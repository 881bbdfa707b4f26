#include "features/recording/heap_recorder.hpp"

#include <bit>

namespace snug::recording {
namespace {

static_assert(any_stream_id + 1 == any_stream_code && default_stream_id + 1 == default_stream_code);
static_assert(static_cast<int>(Kind::device) == 0 && static_cast<int>(Kind::managed) == 1 &&
              static_cast<int>(Kind::pinned) == 2 && static_cast<int>(Kind::write_combined) == 3);

std::uint64_t flag_if(bool set, std::uint64_t flag) {
  return set ? flag : 0;
}

std::uint64_t flags_of(const Request& request) {
  return flag_if(request.order != Order::stream, for_host_flag) |
         flag_if(request.stream.capturing, capturing_flag);
}

std::uint64_t alignment_of(const Request& request) {
  if (request.alignment <= min_alignment) return 0;
  return static_cast<std::uint64_t>(std::countr_zero(request.alignment));
}

constexpr Observers::Key key{0, 0};

// Every call comes under the heap's lock.
class HeapRecorder {
 public:
  HeapRecorder(const HeapLock& heap, Recorder& recorder)
      : recorder_(recorder),
        heap_(*heap),
        id_((static_cast<std::uint64_t>(heap.owner.index()) * kinds.size()) +
            static_cast<std::uint64_t>(heap.owner.kind())) {}

  void operator()(const HeapEvent& event) noexcept {
    const Request& request = event.request;
    switch (event.change) {
      case Change::allocated:
        add_buffer(Type::allocate, *event.block, request.size, request.stream.id + 1, request.pool,
                   flags_of(request), alignment_of(request));
        // Only now, so that a process which allocates nothing leaves no file.
        if (recorder_.waiting()) recorder_.flush();
        break;
      case Change::freed:
        add_free(*event.block, request.stream);
        break;
      case Change::used:
        add_buffer(Type::use, *event.block, request.stream.id + 1);
        break;
      case Change::held:
        add(Type::held, event.bytes);
        break;
      case Change::spilled:
        add(Type::spilled, event.bytes);
        break;
      case Change::moved:
        add(Type::moved, event.bytes, event.bytes_out);
        break;
      case Change::touched:
        if (touched_count_ == touched_.size()) add(Type::touch, take_touched());
        touched_.at(touched_count_++) = event.block->address;
        break;
      case Change::launched:
        add(Type::launch, static_cast<std::uint64_t>(event.launch->kind), event.launch->kernel,
            take_touched());
        break;
      case Change::trimmed:
        // Like a step, it means nothing before the first allocation, and may come any number of
        // times.
        if (!recorder_.waiting()) add(Type::trim, event.bytes);
        break;
      case Change::refused:
        add(Type::failure, request.size, request.stream.id + 1, request.pool, flags_of(request),
            alignment_of(request), heap_.stats.held.all.current(), event.bytes,
            heap_.limits.hard + 1, heap_.stats.spilled.current(), heap_.overflow.limit);
        // The process may be about to die of it.
        recorder_.flush();
        break;
      case Change::pool_opened:
        add_pool(heap_.arenas.find(event.pool)->plan);
        break;
      case Change::pool_captured:
        add(Type::capture, event.pool);
        break;
      case Change::pool_released:
        add(Type::release, event.pool);
        break;
      case Change::pool_slept:
      case Change::pool_woke:
        add(event.change == Change::pool_slept ? Type::sleep : Type::wake, event.pool);
        break;
      default:
        break;
    }
  }

  // `blocks` are the live ones, in order.
  void add_state(const std::vector<const Block*>& blocks) const noexcept {
    add(Type::held, heap_.stats.held.all.current());
    if (heap_.stats.spilled.current() > 0) add(Type::spilled, heap_.stats.spilled.current());
    for (const auto& [pool, arena] : heap_.arenas.pools) {
      add_pool(arena.plan);
      if (arena.usage.pin == Pin::addresses) add(Type::capture, pool);
      if (arena.asleep()) add(Type::sleep, pool);
    }
    for (const Block* block : blocks) {
      add_buffer(Type::inherit, *block, block->requested, block->stream + 1,
                 block->arena->plan.pool, flag_if(block->needs_idle, for_host_flag));
      if (!block->shared) continue;
      for (const StreamName& name : heap_.pending.users().at(block).streams) {
        add_buffer(Type::use, *block, name.id + 1);
      }
    }
    for (const auto& [pool, arena] : heap_.arenas.pools) {
      if (arena.released()) add(Type::release, pool);
    }
  }

  template <typename... Fields>
  void add(Type type, const Fields&... fields) const {
    recorder_.add([&](Encoder& encoder) { encoder.record(type, id_, fields...); });
  }

 private:
  template <typename... Fields>
  void add_buffer(Type type, const Block& block, const Fields&... fields) const {
    recorder_.add([&](Encoder& encoder) {
      encoder.record(type, id_, encoder.address(block.address), fields...);
    });
  }

  void add_free(const Block& block, const Stream& stream) const {
    StreamTable& streams = heap_.order.streams;
    const bool synced = stream.id == block.stream && streams[streams.find(stream.id)].device_synced;
    add_buffer(Type::free, block, stream.id + 1,
               flag_if(synced, device_synced_flag) | flag_if(stream.capturing, capturing_flag));
  }

  void add_pool(const ArenaPlan& plan) const {
    add(Type::pool, plan.pool,
        flag_if(plan.pin == Pin::pages, keeps_pages_flag) |
            flag_if(plan.own_memory != nullptr, own_memory_flag) |
            flag_if(plan.spill == Spill::never, stays_on_device_flag) |
            flag_if(plan.spill == Spill::first, spills_first_flag),
        std::string_view(name_of(plan.strategy)), std::string_view(plan.tag));
  }

  std::span<const std::uint64_t> take_touched() {
    return std::span(touched_).first(std::exchange(touched_count_, 0));
  }

  Recorder& recorder_;
  Heap& heap_;
  const std::uint64_t id_;
  // The buffers of the next launch, which share its record.
  std::array<std::uint64_t, Encoder::longest_list> touched_{};
  std::size_t touched_count_ = 0;
};

}  // namespace

void watch(const HeapLock& heap, Recorder& recorder) {
  const LockedHeap& owner = heap.owner;
  const std::size_t total = heap.memory().info().total;
  const std::string name = owner.device().name();
  std::vector<const Block*> blocks;
  heap->live.table.for_each([&](const Block& block) { blocks.push_back(&block); });
  std::ranges::sort(blocks, {}, &Block::address);

  const HeapRecorder records(heap, recorder);
  stop_watching(heap);
  heap->observers.add(key, records);
  records.add(Type::heap, static_cast<std::uint64_t>(owner.index()),
              static_cast<std::uint64_t>(owner.kind()), total, heap->limits.hard + 1,
              std::string_view(name_of(owner.strategy().name)), std::string_view(name));
  records.add_state(blocks);
}

void stop_watching(const HeapLock& heap) {
  heap->observers.remove(key);
}

}  // namespace snug::recording
