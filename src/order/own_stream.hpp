#pragma once

#include "backend/backend.hpp"
#include "base/error.hpp"

namespace snug {

// Runs `work` on a stream of its own, and waits for that whether or not it fails.
template <typename Work>
void with_own_stream(Streams& streams, const Work& work) {
  StreamHandle stream = streams.create_stream();
  const auto finish = [&] {
    undo_on_failure([&] { streams.synchronize(stream); },
                    [&] {
                      // The caller goes on to unmap what the stream may be using.
                      streams.synchronize(stream);
                      streams.destroy_stream(stream);
                    });
    streams.destroy_stream(stream);
  };
  undo_on_failure([&] { work(stream); }, finish);
  finish();
}

}  // namespace snug
