#include "features/recording/recorder.hpp"

#include "base/uncancellable.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "features/recording/paths.hpp"

namespace snug::recording {
namespace {

// What a process that is killed can lose.
constexpr std::chrono::milliseconds flush_period(10);

}  // namespace

Recorder::Recorder(std::string_view pattern, const char* backend, std::uint32_t version)
    : pattern_(absolute_pattern(pattern)),
      backend_(backend),
      version_(version),
      worker_([this] { flush(); }) {
  check_path(path_of(pattern_));
  listen(*this);
}

Recorder::~Recorder() {
  finish();
  stop_listening(*this);
}

std::string Recorder::open() {
  const Uncancellable guard;
  const std::scoped_lock lock(writing_);
  if (ended()) fail(Cause::unsupported, "cannot start recording: the process is exiting");
  open_file(Earlier::replace);
  return file_.path();
}

void Recorder::open_file(Earlier earlier) {
  file_ = File(path_of(pattern_), earlier);
  file_.write(opening(version_, began_, backend_));
  worker_.set_period(flush_period);
  state_ = State::open;
}

void Recorder::write_chunk(bool last) {
  std::unique_lock lock(adding_);
  if (last) state_ = State::ended;
  const std::size_t size = std::exchange(size_, 0);
  filling_.swap(leaving_);
  if (last) add_locked([](Encoder& encoder) { encoder.record(Type::end); });
  lock.unlock();
  const auto write = [&](std::vector<char>& chunk, std::size_t records) {
    if (records == 0) return;
    seal_chunk(chunk.data(), records, file_.size());
    file_.write({chunk.data(), chunk_header_size + records});
  };
  write(leaving_, size);
  // The end has a chunk to itself, since the other may have had no room. Nobody adds any more.
  if (last) write(filling_, size_);
}

void Recorder::flush() noexcept {
  const Uncancellable guard;
  const std::scoped_lock lock(writing_);
  try {
    if (waiting()) open_file(Earlier::keep);
    if (!ended()) write_chunk(/*last=*/false);
  } catch (const std::exception& error) {
    give_up(error);
  }
}

void Recorder::finish() noexcept {
  const Uncancellable guard;
  worker_.stop();
  const std::scoped_lock lock(writing_);
  if (state() != State::open) {
    state_ = State::ended;
    return;
  }
  try {
    write_chunk(/*last=*/true);
    file_.close();
    if (const std::string wanted = path_of(pattern_); file_.path() != wanted) {
      std::fprintf(stderr, "snugalloc: process %d recorded to '%s', since '%s' was taken\n",
                   getpid(), file_.path().c_str(), wanted.c_str());
    }
  } catch (const std::exception& error) {
    give_up(error);
  }
}

// If a lock is held for good, the file is left cut short.
void Recorder::at_exit() {
  if (ended()) return;
  const Uncancellable guard;
  if (comes_free(adding_) && comes_free(writing_)) finish();
  state_ = State::ended;
}

void Recorder::give_up(const std::exception& error) noexcept {
  state_ = State::ended;
  error_ = std::current_exception();
  report(error);
  report_on_failure([&] { file_.close(); });
}

void Recorder::throw_error() const {
  if (error_) std::rethrow_exception(error_);
}

// A fork does not wait for the locks, which are held through writes. Whatever they guard, the
// child leaves alone, unless nothing has been allocated yet: then it may make a file of its own.
void Recorder::after_fork(bool in_child) {
  worker_.after_fork(in_child);
  if (!in_child) return;
  std::construct_at(&writing_);
  std::construct_at(&adding_);
  if (waiting()) return;
  state_ = State::ended;
  inherited_ = true;
  error_ = nullptr;
  file_ = {};  // Its descriptor is closed already, and the number may be given out again.
}

}  // namespace snug::recording
