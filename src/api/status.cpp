#include "api/status.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include "base/error.hpp"

namespace snug {
namespace {

// Plain bytes: setting them cannot fail, and they outlast the thread's destructors.
thread_local std::array<char, 2048> last_error{};

snug_status keep(snug_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

// In the order of Cause.
constexpr std::array statuses{SNUG_ERROR_OUT_OF_MEMORY,   SNUG_ERROR_INVALID_ARGUMENT,
                              SNUG_ERROR_INVALID_POINTER, SNUG_ERROR_INVALID_DEVICE,
                              SNUG_ERROR_UNAVAILABLE,     SNUG_ERROR_UNSUPPORTED,
                              SNUG_ERROR_DRIVER};
static_assert(statuses.size() == static_cast<std::size_t>(Cause::driver) + 1);

}  // namespace

snug_status current_failure() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    // The cause may be another process's word.
    const auto cause = std::min(failure.cause(), Cause::driver);
    return keep(statuses.at(static_cast<std::size_t>(cause)), failure.what());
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
