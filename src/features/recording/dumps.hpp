#pragma once

#include "runtime/runtime.hpp"

namespace snug::recording {

// The `oom_dump` setting: a recording of one moment, that of a request which fails. Each takes the
// place of the process's last. It has no Recorder, which could not be made under a sleep's lock.
class Dumps final : public Feature {
 public:
  explicit Dumps(Runtime& runtime) : runtime_(runtime) {}

  // Before the first heap starts. Only the API layer calls it, as with recordings.
  void start(std::string_view pattern);

  Locks locks() override { return {.inner = &mutex_}; }

 private:
  std::string dump(HeapLock& heap, const Request& request, std::size_t device_free);
  std::string save(std::string_view bytes);

  Runtime& runtime_;
  std::string pattern_;
  std::mutex mutex_;  // Guards the next two, and the file.
  std::string path_;  // Of the last dump.
  int written_by_ = 0;
};

}  // namespace snug::recording
