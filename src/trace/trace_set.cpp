#include "trace/trace_set.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "trace/limits.hpp"

namespace snug {

TraceBuilder& TraceSet::device(const TraceDevice& device) {
  TraceBuilder& builder = devices_[device];
  if (devices_.size() > limits::devices) {
    fail(Cause::invalid_argument, "a file may have at most {} devices", limits::devices);
  }
  return builder;
}

bool TraceSet::has_requests() const {
  return std::ranges::any_of(devices_, [](const auto& each) {
    return each.second.allocations() > 0 || each.second.failures() > 0;
  });
}

Trace TraceSet::choose(const std::string& file, const std::optional<TraceDevice>& wanted) && {
  if (devices_.empty()) device();
  std::vector<DeviceActivity> all;
  std::string names;
  for (const auto& [device, builder] : devices_) {
    all.push_back({device, builder.allocations(), builder.failures()});
    names += (names.empty() ? "" : ", ") + device.name();
  }
  const auto rank = [&](const DeviceActivity& each) {
    const std::size_t live = each.allocations == 0 ? devices_.at(each.device).live_before() : 0;
    return std::tuple(each.device.kind == "device" && each.allocations > 0, each.allocations, live);
  };
  const TraceDevice chosen = wanted.value_or(std::ranges::max(all, {}, rank).device);
  const auto found = devices_.find(chosen);
  if (found == devices_.end()) {
    fail(Cause::invalid_device, "{} has no device {}: it has events only for {}", file,
         chosen.name(), names);
  }
  Trace trace = std::move(found->second).finish();
  trace.format = std::move(format_);
  trace.format_name = std::move(format_name_);
  trace.device = chosen;
  trace.device_is_default = !wanted && all.size() > 1;
  for (const DeviceActivity& other : all) {
    if (wanted || other.failures == 0 || other.device == chosen) continue;
    warn(
        fmt::format("device {0} ran out of memory, but device {1} is the busiest and is shown; add "
                    "--device {0}",
                    other.device.name(), chosen.name()));
  }
  trace.devices = std::move(all);
  trace.stacks = std::move(stacks_);
  trace.warnings.insert(trace.warnings.begin(), warnings_.begin(), warnings_.end());
  return trace;
}

}  // namespace snug
