#pragma once

#include <array>
#include <cstdio>
#include <functional>
#include <optional>
#include <vector>

#include "backend/sim/sim_backend.hpp"
#include "snugalloc/snugalloc.h"

namespace snug::model {

// A failure to come, after so many of the allocator's calls have gone through.
struct Fault {
  enum class Of : std::uint8_t { driver_call, host_allocation };

  Of of = Of::driver_call;
  std::uint64_t after = 0;
  Cause cause = Cause::driver;
  std::optional<sim::Call> call;  // Empty for any.
};

// Makes the driver and the host's allocator fail under calls of the API, and only under those. It
// also takes over stderr, where the allocator may write only of these failures and of spilling.
class Faults {
 public:
  struct Outcome {
    snug_status status = SNUG_OK;
    bool struck = false;
  };

  explicit Faults(sim::SimBackend& machine);
  ~Faults();
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;

  // At most one for the host. All end with the first call that any of them strikes.
  void plan(const Fault& fault) { planned_.push_back(fault); }
  void cancel() { planned_.clear(); }
  [[nodiscard]] bool planned() const { return !planned_.empty(); }

  // Requires that an error names its cause, and that no error of the driver is dropped.
  template <typename Call>
  Outcome attempt(const Call& call) {
    return planned() ? attempt_planned(std::cref(call)) : Outcome{call()};
  }

  [[nodiscard]] std::uint64_t strikes(sim::Call call) const {
    return strikes_.at(static_cast<std::size_t>(call));
  }
  [[nodiscard]] bool struck() const { return struck_; }
  static void require_quiet_stderr();

 private:
  Outcome attempt_planned(const std::function<snug_status()>& call);
  // These two return whether any struck.
  bool disarm_host();
  bool disarm_driver();

  sim::SimBackend& machine_;
  std::FILE* const real_stderr_ = stderr;
  std::vector<Fault> planned_;
  std::array<std::uint64_t, sim::call_kinds> strikes_{};
  bool struck_ = false;
};

}  // namespace snug::model
