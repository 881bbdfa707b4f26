// snugalloc's own recordings. Each heap of the recorded allocator is a device of the trace.
#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "core/block.hpp"
#include "trace/formats/formats.hpp"
#include "trace/formats/recording_chunks.hpp"
#include "trace/limits.hpp"

namespace snug {
namespace recording {
namespace {

class Reader {
 public:
  Reader(Input& input, TraceSet& traces) : input_(input), traces_(traces), records_(input) {}

  void read() {
    while (std::optional<Record> record = records_.next()) {
      if (record->type != Type::end) {
        take(record->type, record->fields);
        continue;
      }
      const std::size_t end = records_.offset();
      if (input_.offset() == end && input_.peek().empty()) return;
      input_.reject_at(end, "the recording is corrupt: the file goes on after its end");
    }
    traces_.warn(fmt::format(
        "the recording is cut short: its process crashed, could not write, or is still running; "
        "it is read up to its last whole event, which ends at byte {}",
        records_.offset()));
  }

 private:
  struct RecordedHeap {
    TraceDevice device;
    std::size_t total = 0;
    std::string strategy;
    std::size_t held = 0;
    std::size_t spilled = 0;
    // Null until it is used: asking for a heap's statistics is enough to start it.
    TraceBuilder* builder = nullptr;
    std::optional<std::uint64_t> time;  // As its builder knows it.
    bool in_step = false;
    // By their numbers in the file, of which zero is none.
    std::vector<FrameId> frames{0};
    std::vector<StackId> stacks{no_stack};
  };

  void take(Type type, Fields& fields) {
    switch (type) {
      case Type::time:
        time_ += fields.number();
        break;
      case Type::step:
        for (RecordedHeap* heap : in_step_) builder_of(*heap).step();
        for (RecordedHeap* heap : std::exchange(in_step_, {})) heap->in_step = false;
        break;
      case Type::heap:
        define_heap(fields);
        break;
      case Type::allocate:
      case Type::inherit:
      case Type::free:
      case Type::use:
        take_buffer(type, fields);
        break;
      case Type::held:
      case Type::trim:
        take_bytes(type, fields);
        break;
      case Type::failure:
        take_failure(fields);
        break;
      case Type::pool:
      case Type::capture:
      case Type::release:
      case Type::sleep:
      case Type::wake:
        take_pool(type, fields);
        break;
      case Type::spilled:
      case Type::moved:
        if (may_spill()) take_spilling(type, fields);
        break;
      case Type::touch:
      case Type::launch:
        if (may_spill()) take_launch(type, fields);
        break;
      case Type::frame:
      case Type::stack:
        define_call(type, fields);
        break;
      case Type::state:
        take_state(fields);
        break;
      default:  // The start, which a replay does not need, or a record of a later release.
        break;
    }
  }

  [[nodiscard]] bool may_spill() const { return records_.version() >= spilling_version; }

  void define_heap(Fields& fields) {
    const std::uint64_t number = fields.number();
    const std::uint64_t index = fields.number();
    const std::uint64_t kind = fields.number();
    if (!std::in_range<int>(index)) fields.reject("there can be no device {}", index);
    RecordedHeap heap;
    heap.device = {kind < kinds.size() ? name_of(kinds.at(kind)) : fmt::format("kind{}", kind),
                   static_cast<int>(index)};
    heap.total = std::min(fields.number(), max_bytes);
    fields.number();  // The limit, which a failed request gives as it was by then.
    heap.strategy = fields.text();
    if (!devices_.insert(heap.device).second || !heaps_.emplace(number, std::move(heap)).second) {
      fields.reject("heap {} is defined twice", number);
    }
    if (heaps_.size() > limits::devices) fields.reject("it has over {} heaps", limits::devices);
  }

  void define_call(Type type, Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    if (type == Type::frame) {
      const auto line = static_cast<std::uint32_t>(fields.number());
      const std::string_view function = fields.text();
      heap.frames.push_back(traces_.stacks().frame(function, fields.text(), line));
      return;
    }
    const StackId caller = stack_of(heap, fields);
    const std::uint64_t frame = fields.number();
    if (frame == 0 || frame >= heap.frames.size())
      fields.reject("frame {} was never defined", frame);
    heap.stacks.push_back(traces_.stacks().call(caller, heap.frames[frame]));
  }

  static StackId stack_of(const RecordedHeap& heap, Fields& fields) {
    const std::uint64_t stack = fields.number();
    if (stack >= heap.stacks.size()) fields.reject("stack {} was never defined", stack);
    return heap.stacks[stack];
  }

  void take_state(Fields& fields) {
    TraceBuilder& builder = builder_of(heap_of(fields));
    const auto next = [&] { return std::min(fields.number(), max_bytes); };
    builder.set_state({next(), next(), next(), next(), next()});
  }

  RecordedHeap& heap_of(Fields& fields) {
    const std::uint64_t number = fields.number();
    const auto found = heaps_.find(number);
    if (found == heaps_.end()) fields.reject("heap {} was never defined", number);
    return found->second;
  }

  TraceBuilder& builder_of(RecordedHeap& heap) {
    if (heap.builder == nullptr) [[unlikely]] {
      heap.builder = &traces_.device(heap.device);
      if (heap.total > 0) heap.builder->set_capacity(heap.total);
      heap.builder->set_held(heap.held);
      heap.builder->set_spilled(heap.spilled);
    }
    if (std::exchange(heap.time, time_) != time_) {
      heap.builder->set_time(static_cast<double>(time_) / 1e6);
    }
    // A step is only of the heaps that took part, or a small file could stand for a vast trace.
    if (!std::exchange(heap.in_step, true)) in_step_.push_back(&heap);
    return *heap.builder;
  }

  // "Any stream" wraps round to an id that no other has.
  static TraceBuilder::Id stream_of(Fields& fields) {
    return fields.number() - default_stream_code;
  }

  static TraceBuilder::Buffer request_of(Fields& fields) {
    TraceBuilder::Buffer buffer;
    buffer.size = fields.number();
    buffer.stream = stream_of(fields);
    buffer.pool = fields.number();
    if ((fields.number() & for_host_flag) != 0) {
      buffer.manner.order = buffer.stream == any_stream_id ? Order::idle : Order::host;
    }
    const std::uint64_t alignment = fields.number();
    if (std::cmp_greater(alignment, std::countr_zero(max_alignment))) {
      fields.reject("there can be no alignment of 2^{}", alignment);
    }
    buffer.manner.alignment_log2 = static_cast<std::uint8_t>(alignment);
    return buffer;
  }

  void take_buffer(Type type, Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    TraceBuilder& builder = builder_of(heap);
    address_ += unfold(fields.number());
    if (type == Type::free || type == Type::use) {
      const TraceBuilder::Id stream = stream_of(fields);
      const bool live =
          type == Type::use
              ? builder.use(address_, stream)
              : builder.free(address_, stream,
                             {.device_synced = (fields.number() & device_synced_flag) != 0});
      if (!live) fields.reject("no buffer is live at {:#x}", address_);
      return;
    }
    TraceBuilder::Buffer buffer = request_of(fields);
    buffer.stack = stack_of(heap, fields);
    if (buffer.size == 0 || buffer.size > max_bytes) {
      fields.reject("there can be no buffer of {} bytes", buffer.size);
    }
    const bool added = type == Type::allocate ? builder.allocate(address_, buffer)
                                              : builder.inherit(address_, buffer);
    if (!added) fields.reject("a buffer is live at {:#x} already", address_);
  }

  void take_bytes(Type type, Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    const std::size_t bytes = std::min(fields.number(), max_bytes);
    if (type == Type::held) heap.held = bytes;
    if (heap.builder == nullptr) return;
    type == Type::held ? builder_of(heap).set_held(bytes) : builder_of(heap).trim(bytes);
  }

  void take_spilling(Type type, Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    const std::size_t bytes = std::min(fields.number(), max_bytes);
    if (type == Type::moved) {
      builder_of(heap).move({.in = bytes, .out = std::min(fields.number(), max_bytes)});
      return;
    }
    heap.spilled = bytes;
    if (heap.builder != nullptr) builder_of(heap).set_spilled(bytes);
  }

  void take_launch(Type type, Fields& fields) {
    TraceBuilder& builder = builder_of(heap_of(fields));
    const std::uint64_t kind = type == Type::launch ? fields.number() : 0;
    const std::uint64_t kernel = type == Type::launch ? fields.number() : 0;
    if (!std::in_range<std::uint32_t>(kernel)) fields.reject("there can be no kernel {}", kernel);
    while (const std::uint64_t item = fields.number()) {
      address_ += unfold(item - 1);
      if (!builder.touch(address_)) {
        fields.reject("a launch names {:#x}, where no buffer is live", address_);
      }
    }
    if (type == Type::touch) return;
    const bool known = kind <= static_cast<std::uint64_t>(Launch::Kind::graph);
    builder.launch(known ? static_cast<Launch::Kind>(kind) : Launch::Kind::kernel,
                   static_cast<std::uint32_t>(kernel));
  }

  void take_failure(Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    TraceBuilder& builder = builder_of(heap);
    TraceBuilder::Buffer request = request_of(fields);
    request.size = std::min(request.size, max_bytes);
    FailedRequest failure;
    failure.held = fields.number();
    failure.device_free = fields.number();
    if (const std::uint64_t limit = fields.number(); limit != 0) failure.limit = limit - 1;
    failure.spilled = std::min(fields.number(), max_bytes);
    failure.spill_limit = std::min(fields.number(), max_bytes);
    if (!may_spill()) failure.spilled = failure.spill_limit = 0;
    request.stack = stack_of(heap, fields);
    builder.fail(request, failure);
  }

  void take_pool(Type type, Fields& fields) {
    RecordedHeap& heap = heap_of(fields);
    TraceBuilder& builder = builder_of(heap);
    const std::uint64_t pool = fields.number();
    if (pool == 0) fields.reject("there can be no pool 0");
    if (type == Type::pool) {
      const std::uint64_t flags = fields.number();
      const StrategyName strategy = strategy_of(fields.text(), heap);
      builder.pool(pool) = {std::string(fields.text().substr(0, limits::name_bytes)), strategy,
                            (flags & keeps_pages_flag) != 0, spill_of(flags)};
    } else if (type == Type::capture) {
      builder.pool(pool).keeps_pages = true;
    } else if (type == Type::release) {
      builder.release_pool(pool);
    } else if (type == Type::wake) {
      builder.wake(pool);
    } else {
      count_sleepers(builder.buffers_in(pool));
      builder.sleep(pool);
    }
  }

  static Spill spill_of(std::uint64_t flags) {
    if ((flags & (keeps_pages_flag | stays_on_device_flag)) != 0) return Spill::never;
    return (flags & spills_first_flag) != 0 ? Spill::first : Spill::as_needed;
  }

  // A pool that went with its heap's strategy goes with that of the replay.
  static StrategyName strategy_of(std::string_view name, const RecordedHeap& heap) {
    for (const auto each : {StrategyName::paged, StrategyName::segments, StrategyName::buffers}) {
      if (name == name_of(each) && name != heap.strategy) return each;
    }
    return StrategyName::automatic;
  }

  // One short record stands for two events for each buffer of the pool.
  void count_sleepers(std::size_t buffers) {
    sleepers_ += buffers;
    const std::size_t most = limits::sleepers + (limits::sleepers_per_byte * records_.offset());
    if (sleepers_ <= most) return;
    input_.reject_at(records_.offset(),
                     "buffers go to sleep more than {} times, the limit for a file of this size",
                     most);
  }

  Input& input_;
  TraceSet& traces_;
  Records records_;
  std::map<std::uint64_t, RecordedHeap> heaps_;
  std::set<TraceDevice> devices_;
  std::vector<RecordedHeap*> in_step_;
  std::uint64_t address_ = 0;
  std::uint64_t time_ = 0;
  std::size_t sleepers_ = 0;
};

}  // namespace
}  // namespace recording

bool is_recording(std::string_view start) {
  return !start.empty() && recording::magic.starts_with(start.substr(0, recording::magic.size()));
}

void read_recording(Input& input, TraceSet& traces) {
  traces.set_format("recording", "snugalloc recording");
  recording::Reader(input, traces).read();
}

}  // namespace snug
