#include "features/recording/heap_recorder.hpp"

#include "features/recording/heap_records.hpp"

namespace snug::recording {
namespace {

constexpr Observers::Key key{0, 0};

// Every call comes under the heap's lock.
class HeapRecorder {
 public:
  HeapRecorder(const HeapLock& heap, Recorder& recorder)
      : recorder_(recorder), heap_(*heap), records_(heap, recorder) {}

  void begin(const HeapSurvey& survey) { records_.begin(survey); }

  void observe(const HeapEvent& event) noexcept {
    const Request& request = event.request;
    switch (event.change) {
      case Change::allocated:
        records_.add_allocation(*event.block, request);
        // Only now, so that a process which allocates nothing leaves no file.
        if (recorder_.waiting()) recorder_.flush();
        break;
      case Change::freed:
        records_.add_free(*event.block, request.stream);
        break;
      case Change::used:
        records_.add_buffer(Type::use, *event.block, request.stream.id + 1);
        break;
      case Change::held:
        records_.add(Type::held, event.bytes);
        break;
      case Change::spilled:
        records_.add(Type::spilled, event.bytes);
        break;
      case Change::moved:
        records_.add(Type::moved, event.bytes, event.bytes_out);
        break;
      case Change::touched:
        if (touched_count_ == touched_.size()) records_.add(Type::touch, take_touched());
        touched_.at(touched_count_++) = event.block->address;
        break;
      case Change::launched:
        records_.add(Type::launch, static_cast<std::uint64_t>(event.launch->kind),
                     event.launch->kernel, take_touched());
        break;
      case Change::trimmed:
        // Like a step, it means nothing before the first allocation, and may come any number of
        // times.
        if (!recorder_.waiting()) records_.add(Type::trim, event.bytes);
        break;
      case Change::refused:
        records_.add_failure(request, event.bytes);
        // The process may be about to die of it.
        recorder_.flush();
        break;
      case Change::pool_opened:
        records_.add_pool(heap_.arenas.find(event.pool)->plan);
        break;
      case Change::pool_captured:
        records_.add(Type::capture, event.pool);
        break;
      case Change::pool_released:
        records_.add(Type::release, event.pool);
        break;
      case Change::pool_slept:
      case Change::pool_woke:
        records_.add(event.change == Change::pool_slept ? Type::sleep : Type::wake, event.pool);
        break;
      default:
        break;
    }
  }

 private:
  std::span<const std::uint64_t> take_touched() {
    return std::span(touched_).first(std::exchange(touched_count_, 0));
  }

  Recorder& recorder_;
  Heap& heap_;
  HeapRecords<Recorder> records_;
  // The buffers of the next launch, which share its record.
  std::array<std::uint64_t, Encoder::longest_list> touched_{};
  std::size_t touched_count_ = 0;
};

}  // namespace

void watch(const HeapLock& heap, Recorder& recorder) {
  const HeapSurvey survey(heap);
  const auto watcher = std::make_shared<HeapRecorder>(heap, recorder);
  Observer observer = std::bind_front(&HeapRecorder::observe, watcher);
  stop_watching(heap);
  heap->observers.add(key, std::move(observer));
  watcher->begin(survey);
}

void stop_watching(const HeapLock& heap) {
  heap->observers.remove(key);
}

}  // namespace snug::recording
