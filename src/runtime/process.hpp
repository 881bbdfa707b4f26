// The events in a process's life that an allocator has to heed.
#pragma once

#include <string_view>

namespace snug {

class ProcessListener {
 public:
  virtual void before_fork() = 0;
  virtual void after_fork(bool in_child) = 0;
  virtual void at_exit() = 0;  // May be called more than once.

 protected:
  ~ProcessListener() = default;
};

void listen(ProcessListener& listener);
void stop_listening(ProcessListener& listener);

// Exit handlers run in reverse order. Called once a driver has started, this puts ours before the
// driver's own.
void exit_before(std::string_view driver);

}  // namespace snug
