#pragma once

#include <atomic>

namespace snug {

// Marks a thread that runs the program's own code while it holds a lock. That code may call back
// in, as a garbage collector does.
class Callout {
 public:
  // `owner` stands for all that the lock belongs to.
  Callout(const void* owner, const void* lock) : owner_(owner), lock_(lock) {
    innermost = this;
    ++in_process;
  }
  ~Callout() {
    --in_process;
    innermost = outer_;
  }
  Callout(const Callout&) = delete;
  Callout& operator=(const Callout&) = delete;

  // Whether this thread is in a callout of this owner, or with this lock.
  static bool within(const void* owner_or_lock) {
    return in_process.load(std::memory_order_relaxed) != 0 && search(owner_or_lock);
  }
  static bool within_any() { return innermost != nullptr; }

 private:
  [[gnu::noinline]] static bool search(const void* wanted) {
    for (const Callout* each = innermost; each != nullptr; each = each->outer_) {
      if (each->owner_ == wanted || each->lock_ == wanted) return true;
    }
    return false;
  }

  static inline std::atomic<int> in_process = 0;  // Spares the fast path a look at the thread.
  static inline thread_local const Callout* innermost = nullptr;

  const void* owner_;
  const void* lock_;
  const Callout* outer_ = innermost;
};

[[noreturn]] void refuse_reentry();

}  // namespace snug
