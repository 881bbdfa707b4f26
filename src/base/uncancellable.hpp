#pragma once

#include <pthread.h>

namespace snug {

// Writing and sleeping are points at which pthread_cancel ends a thread. An allocation has none
// otherwise, and cannot be unwound halfway.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace snug
