// How the extension calls the library.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <cstdint>

#include "snugalloc/error.hpp"

namespace snug::python {

// Python ends a daemon thread that asks for the GIL during shutdown by unwinding it, which aborts
// the process at the first noexcept frame. Such a thread is parked here instead.
[[gnu::noinline]] inline void take_gil(PyThreadState* state) {
  struct Parking {
    volatile bool unwinding = true;
    ~Parking() {
      while (unwinding) pause();
    }
  } parking;
  PyEval_RestoreThread(state);
  parking.unwinding = false;
}

// Any call may wait for a heap's lock, and so for a device. None keeps other threads from running.
class WithoutGil {
 public:
  WithoutGil() : state_(holds_gil() ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    if (state_ != nullptr) take_gil(state_);
  }

 private:
  // A DLPack consumer may let go on any thread, even after Python has ended.
  static bool holds_gil() {
    if (Py_IsInitialized() == 0) return false;
#ifdef Py_LIMITED_API
    return PyThreadState_GetDict() != nullptr;  // From 3.12 on, this is about the calling thread.
#else
    return PyGILState_Check() != 0;
#endif
  }

  PyThreadState* state_;
};

using detail::check;

inline snug_allocator* shared_allocator(snug_kind kind = SNUG_KIND_DEVICE) {
  snug_allocator* allocator = nullptr;
  check(snug_default_allocator(&allocator));
  if (kind != SNUG_KIND_DEVICE) check(snug_allocator_of_kind(allocator, kind, 0, &allocator));
  return allocator;
}

// Python holds addresses and streams as integers.
inline void* to_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline std::uintptr_t to_address(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace snug::python
