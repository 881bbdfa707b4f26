#pragma once

#include "backend/backend.hpp"
#include "base/error.hpp"

namespace snug {

// Runs the allocator's own work on a new stream, and waits for that whether or not it fails.
class OwnStream {
 public:
  explicit OwnStream(Streams& streams) : streams_(streams) {}

  void run(const auto& work) {
    finish();
    stream_ = streams_.create_stream();
    const auto wait = [&] { undo_on_failure([&] { finish(); }, [&] { finish(); }); };
    undo_on_failure([&] { work(*stream_); }, wait);
    wait();
  }

  // If every wait of `run` failed, the work may be running until this succeeds.
  void finish() {
    if (!stream_) return;
    streams_.synchronize(*stream_);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): checked above.
    streams_.destroy_stream(*std::exchange(stream_, {}));
  }

 private:
  Streams& streams_;
  std::optional<StreamHandle> stream_;
};

}  // namespace snug
