#include "features/recording/recording.hpp"

#include "features/recording/heap_recorder.hpp"

namespace snug::recording {

std::string Recording::start(std::string_view pattern, Creation creation) {
  runtime_.lifecycle.refuse_if_forked();
  // The end of the file is written at exit, even if no driver is ever started.
  if (!runtime_.lifecycle.hears_of_exit) exit_before("recording");
  auto recorder = std::make_unique<Recorder>(pattern, runtime_.backend->name(),
                                             version_for(runtime_.settings.spill.has_value()));

  const std::scoped_lock lock(runtime_.heaps.mutex());
  if (recorder_ && !recorder_->inherited()) {
    fail(Cause::invalid_argument, "cannot start recording: {} '{}'",
         recorder_->ended() ? "first stop the failed recording to"
                            : "this allocator is recording to",
         recorder_->pattern());
  }
  std::string path = creation == Creation::at_once ? recorder->open() : "";
  undo_on_failure(
      [&] {
        for (const auto& heap : runtime_.heaps.all()) watch(HeapLock(*heap), *recorder);
      },
      [&] { runtime_.heaps.on_every_heap(stop_watching); });
  if (creation == Creation::at_once) recorder->flush();
  recorder_.swap(recorder);
  on_ = true;
  return path;
}

void Recording::finish() {
  if (runtime_.lifecycle.phase >= Phase::stuck) return;
  std::unique_ptr<Recorder> recorder;
  {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    if (!recorder_) return;
    runtime_.heaps.on_every_heap(stop_watching);
    recorder.swap(recorder_);
    on_ = false;
  }
  recorder->finish();
  recorder->throw_error();
}

void Recording::mark_step() {
  if (runtime_.lifecycle.phase >= Phase::stuck) return;
  const std::scoped_lock lock(runtime_.heaps.mutex());
  if (!recorder_ || recorder_->waiting()) return;
  recorder_->add([](Encoder& encoder) { encoder.record(Type::step); });
}

void Recording::heap_started(LockedHeap& heap) {
  if (recorder_) watch(HeapLock(heap), *recorder_);
}

void Recording::close() {
  if (!recorder_) return;
  runtime_.heaps.on_every_heap(stop_watching);
  recorder_->finish();
}

}  // namespace snug::recording
