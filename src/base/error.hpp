#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace snug {

enum class Cause : std::uint8_t {
  out_of_memory,
  invalid_argument,
  invalid_pointer,
  invalid_device,
  unavailable,  // No such backend, driver or device on this machine.
  unsupported,
  driver,
};

// Every failure that a caller can recover from. The C ABI turns it into a status.
class Failure : public std::runtime_error {
 public:
  Failure(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// Out of line, so that a file which can only fail does not compile all of fmt.
[[noreturn]] void fail_formatted(Cause cause, fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Cause cause, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  fail_formatted(cause, format, fmt::make_format_args(args...));
}

// Runs `step`, and `undo` if it throws. When both fail, the error names both.
template <typename Step, typename Undo>
void undo_on_failure(const Step& step, const Undo& undo) {
  try {
    step();
  } catch (const std::exception& first) {
    try {
      undo();
    } catch (const std::exception& second) {
      fail(Cause::driver, "{}; then, cleaning up: {}", first.what(), second.what());
    }
    throw;
  }
}

// For errors with no caller to return to, as in a destructor. Writes one line to stderr.
void report(const std::exception& error) noexcept;

template <typename Step>
void report_on_failure(const Step& step) noexcept {
  try {
    step();
  } catch (const std::exception& error) {
    report(error);
  }
}

// Goes on after an error: it throws the first, and reports the rest.
template <typename Range, typename Step>
void for_each_despite_errors(const Range& range, const Step& step) {
  std::exception_ptr first;
  for (const auto& each : range) {
    try {
      step(each);
    } catch (const std::exception& error) {
      if (first) report(error);
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace snug
