#pragma once

#include <exception>

#include "base/turn_lock.hpp"
#include "base/units.hpp"
#include "features/recording/encoder.hpp"
#include "features/recording/file.hpp"
#include "runtime/process.hpp"
#include "runtime/worker.hpp"

namespace snug::recording {

// One recording: it gathers the records of all heaps, and writes them a chunk at a time. After an
// error it says so once on stderr and drops the rest, so that no allocation fails for its sake.
//
// It must be made and destroyed with no lock of the allocator held, since a fork waits for those.
class Recorder final : private ProcessListener {
 public:
  // Checks the path. There is no file until `open` or the first `flush`.
  Recorder(std::string_view pattern, const char* backend, std::uint32_t version);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Before anything is added. Returns the path, which is another if the first was taken.
  std::string open();

  // `fill` takes an Encoder, and writes one record.
  template <typename Fill>
  void add(const Fill& fill) noexcept {
    adding_.lock();
    while (size_ >= chunk_size && !ended()) [[unlikely]] {
      adding_.unlock();
      flush();
      adding_.lock();
    }
    if (!ended()) add_locked(fill);
    adding_.unlock();
  }

  // Hands the records so far to the system, where they outlast this process.
  void flush() noexcept;
  // Ends the file. Later records are dropped.
  void finish() noexcept;
  // After `finish`: the error that ended the recording early, if one did.
  void throw_error() const;

  [[nodiscard]] bool waiting() const { return state() == State::waiting; }
  // Also in a forked child, unless there was no file yet.
  [[nodiscard]] bool ended() const { return state() == State::ended; }
  [[nodiscard]] bool inherited() const { return inherited_; }
  [[nodiscard]] const std::string& pattern() const { return pattern_; }

 private:
  enum class State : std::uint8_t { waiting, open, ended };
  static constexpr std::size_t chunk_size = 64 * kib;
  static constexpr std::size_t buffer_size = chunk_header_size + chunk_size + Encoder::room_needed;

  static std::uint64_t microseconds() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<std::uint64_t>(std::chrono::floor<std::chrono::microseconds>(now).count());
  }

  template <typename Fill>
  void add_locked(const Fill& fill) {
    char* const records = filling_.data() + chunk_header_size;
    Encoder encoder(records + size_, last_address_);
    // Once a chunk: in a sandbox even the coarse clock takes a third of what a call may cost.
    if (size_ == 0) [[unlikely]] {
      const std::uint64_t now = microseconds();
      encoder.record(Type::time, now - std::exchange(last_time_, now));
    }
    fill(encoder);
    size_ = static_cast<std::size_t>(encoder.end() - records);
  }

  [[nodiscard]] State state() const { return state_.load(std::memory_order_relaxed); }
  // These need `writing_`.
  void open_file(Earlier earlier);
  void write_chunk(bool last);
  void give_up(const std::exception& error) noexcept;

  void before_fork() override { worker_.before_fork(); }
  void after_fork(bool in_child) override;
  void at_exit() override;

  const std::string pattern_;
  const char* const backend_;
  const std::uint32_t version_;
  const std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  std::atomic<State> state_ = State::waiting;
  bool inherited_ = false;

  // Two locks and two buffers, so that the heaps go on while the background thread writes.
  std::mutex writing_;  // Guards the next three, and is taken first.
  File file_;
  std::vector<char> leaving_ = std::vector<char>(buffer_size);
  std::exception_ptr error_;

  TurnLock adding_;  // Guards the next four.
  std::vector<char> filling_ = std::vector<char>(buffer_size);
  std::size_t size_ = 0;
  std::uint64_t last_address_ = 0;
  std::uint64_t last_time_ = microseconds();

  Worker worker_;
};

}  // namespace snug::recording
