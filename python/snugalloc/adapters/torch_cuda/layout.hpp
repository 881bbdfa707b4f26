// What one device's heap looks like at one moment.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "history.hpp"

namespace snug::torch_cuda {

class Layout {
 public:
  explicit Layout(c10::DeviceIndex device);

  // By address.
  [[nodiscard]] std::map<void*, snug_event> live_buffers(snug_pool pool) const;
  [[nodiscard]] std::set<snug_pool> pools() const;  // That hold memory.
  // A segment is a driver allocation, or a run of mapped addresses whose buffers have one stream.
  [[nodiscard]] std::vector<caching::SegmentInfo> segments(Pools& pools, History& history) const;

 private:
  c10::DeviceIndex device_;
  std::vector<snug_event> held_;
  std::map<void*, snug_event> buffers_;  // The latest event of each.
};

}  // namespace snug::torch_cuda
