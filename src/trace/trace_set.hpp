#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/builder.hpp"

namespace snug {

// The traces of all the devices in a file, as a reader fills them.
class TraceSet {
 public:
  void set_format(std::string key, std::string name) {
    format_ = std::move(key);
    format_name_ = std::move(name);
  }
  // The reference stays valid.
  TraceBuilder& device(const TraceDevice& device = {});
  Stacks& stacks() { return stacks_; }
  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }
  // Whether any device has an allocation, or one that failed.
  [[nodiscard]] bool has_requests() const;
  void forget_devices() { devices_.clear(); }

  // By default the one with the most allocations, and a GPU's memory before any other.
  Trace choose(const std::string& file, const std::optional<TraceDevice>& wanted) &&;

 private:
  std::string format_;
  std::string format_name_;
  std::map<TraceDevice, TraceBuilder> devices_;
  Stacks stacks_;
  std::vector<std::string> warnings_;
};

}  // namespace snug
