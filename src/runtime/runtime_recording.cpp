// The part of Runtime that starts and stops a recording. A recorder joins and leaves the listeners
// to a fork, so each is made before the lock is taken, and destroyed after it is given up.
#include "runtime/recording/recorder.hpp"
#include "runtime/runtime.hpp"

namespace snug {

void Runtime::start_recording(std::string_view pattern, Creation creation) {
  refuse_if_forked();
  // The end of the file is written at exit, even if no driver is ever started.
  if (!hears_of_exit_) exit_before("recording");
  auto recorder = std::make_unique<recording::Recorder>(pattern, backend_->name());

  const std::scoped_lock lock(mutex_);
  if (recorder_ && !recorder_->inherited()) {
    fail(Cause::invalid_argument, "cannot start recording: {} '{}'",
         recorder_->ended() ? "first stop the failed recording to"
                            : "this allocator is recording to",
         recorder_->pattern());
  }
  if (creation == Creation::at_once) recorder->open();
  undo_on_failure(
      [&] {
        for (const auto& heap : owned_) heap->start_recording(*recorder);
      },
      [&] {
        for (const auto& heap : owned_) heap->stop_recording();
      });
  if (creation == Creation::at_once) recorder->flush();
  recorder_.swap(recorder);
}

void Runtime::stop_recording() {
  if (state_ >= State::stuck) return;
  std::unique_ptr<recording::Recorder> recorder;
  {
    const std::scoped_lock lock(mutex_);
    if (!recorder_) return;
    for (const auto& heap : owned_) heap->stop_recording();
    recorder.swap(recorder_);
  }
  recorder->finish();
  recorder->throw_error();
}

void Runtime::mark_step() {
  if (state_ >= State::stuck) return;
  const std::scoped_lock lock(mutex_);
  if (!recorder_ || recorder_->waiting()) return;
  recorder_->add([](recording::Encoder& encoder) { encoder.record(recording::Type::step); });
}

}  // namespace snug
