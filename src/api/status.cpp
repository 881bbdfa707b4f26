#include "api/status.hpp"

#include <array>
#include <cstdio>
#include <new>

#include "base/error.hpp"

namespace snug {
namespace {

// Plain bytes: setting them cannot fail, and they outlast the thread's destructors.
thread_local std::array<char, 1024> last_error{};

snug_status keep(snug_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

snug_status status_for(Cause cause) {
  switch (cause) {
    case Cause::out_of_memory:
      return SNUG_ERROR_OUT_OF_MEMORY;
    case Cause::invalid_argument:
      return SNUG_ERROR_INVALID_ARGUMENT;
    case Cause::invalid_pointer:
      return SNUG_ERROR_INVALID_POINTER;
    case Cause::invalid_device:
      return SNUG_ERROR_INVALID_DEVICE;
    case Cause::unavailable:
      return SNUG_ERROR_UNAVAILABLE;
    case Cause::unsupported:
      return SNUG_ERROR_UNSUPPORTED;
    case Cause::driver:
      return SNUG_ERROR_DRIVER;
  }
  return SNUG_ERROR_INTERNAL;
}

}  // namespace

snug_status current_failure() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return keep(status_for(failure.cause()), failure.what());
  } catch (const std::bad_alloc&) {
    return keep(SNUG_ERROR_OUT_OF_MEMORY, "out of host memory for the allocator's own records");
  } catch (const std::exception& error) {
    return keep(SNUG_ERROR_INTERNAL, error.what());
  } catch (...) {
    return keep(SNUG_ERROR_INTERNAL, "a pressure hook threw an unknown exception");
  }
}

}  // namespace snug

const char* snug_last_error() {
  return snug::last_error.data();
}
