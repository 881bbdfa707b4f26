#include "model/faults.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "model/host_memory.hpp"
#include "model/require.hpp"

namespace snug::model {
namespace {

std::atomic<std::uint64_t> reports_of_faults = 0;
std::atomic<bool> other_output = false;

bool names_a_fault(std::string_view text) {
  return std::ranges::any_of(
      std::array{"injected", "bad_alloc", "out of host memory"},
      [&](const char* words) { return text.find(words) != std::string_view::npos; });
}

bool tells_of_spilling(std::string_view text) {
  return text.find("; spilling up to") != std::string_view::npos ||
         text.find("stay where they are") != std::string_view::npos;
}

ssize_t write_to_stderr(void* /*cookie*/, const char* bytes, std::size_t size) {
  if (names_a_fault({bytes, size})) {
    ++reports_of_faults;
    return static_cast<ssize_t>(size);
  }
  if (tells_of_spilling({bytes, size})) return static_cast<ssize_t>(size);
  other_output = true;
  return write(STDERR_FILENO, bytes, size);
}

}  // namespace

Faults::Faults(sim::SimBackend& machine) : machine_(machine) {
  other_output = false;
  stderr = fopencookie(nullptr, "w", {.write = write_to_stderr});
  std::setvbuf(stderr, nullptr, _IOLBF, BUFSIZ);
}

Faults::~Faults() {
  std::fclose(std::exchange(stderr, real_stderr_));
}

void Faults::require_quiet_stderr() {
  require(!other_output, "the allocator wrote to stderr");
}

Faults::Outcome Faults::attempt_planned(const std::function<snug_status()>& call) {
  const std::uint64_t reports = reports_of_faults;
  for (const Fault& fault : planned_) {
    if (fault.of == Fault::Of::driver_call) machine_.inject(fault.call, fault.after, fault.cause);
    if (fault.of == Fault::Of::host_allocation) host_memory::fail_after(fault.after);
  }
  const snug_status status = call();
  const bool host_struck = disarm_host();
  const bool driver_struck = disarm_driver();
  if (!host_struck && !driver_struck) return {status};

  // Running out may be recovered from, or be told as the request's own shortage.
  const bool must_be_told = !host_struck && std::ranges::all_of(planned_, [](const Fault& fault) {
    return fault.cause == Cause::driver;
  });
  cancel();
  struck_ = true;
  const bool named = status != SNUG_OK && names_a_fault(snug_last_error());
  require(!must_be_told || named || reports_of_faults > reports, "a driver's error was dropped");
  require(status != SNUG_ERROR_INTERNAL, snug_last_error());
  return {status, true};
}

bool Faults::disarm_host() {
  const std::optional<std::uint64_t> left = host_memory::stop_failing();
  const auto fault = std::ranges::find(planned_, Fault::Of::host_allocation, &Fault::of);
  if (fault == planned_.end()) return false;
  fault->after = left.value_or(0);
  return !left;
}

bool Faults::disarm_driver() {
  const std::vector<sim::Injection> left = machine_.take_injections();
  const std::vector<sim::Call> failed = machine_.take_failed();
  for (const sim::Call call : failed) ++strikes_.at(static_cast<std::size_t>(call));
  if (!failed.empty()) return true;
  auto next = left.begin();
  for (Fault& fault : planned_) {
    if (fault.of == Fault::Of::driver_call) fault.after = (next++)->after;
  }
  return false;
}

}  // namespace snug::model
