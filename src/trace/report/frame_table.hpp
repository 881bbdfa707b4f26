#pragma once

#include <cstddef>
#include <unordered_map>

#include "trace/report/origins.hpp"
#include "trace/report/script_json.hpp"

namespace snug::reporting {

// The first `most` bytes of a text from the file, and an ellipsis if there were more.
ScriptJson clipped(std::string_view text, std::size_t most = 200);

// The frames that a page shows, each once, in a bounded amount of text.
class FrameTable {
 public:
  explicit FrameTable(const Stacks& stacks) : stacks_(stacks) {}

  // Its index in the table, or null for `no_frame`.
  ScriptJson frame(FrameId id);
  // Indices, innermost first. A null stands for frames that are left out.
  ScriptJson stack(StackId id);

  [[nodiscard]] const ScriptJson& table() const { return table_; }

 private:
  const Stacks& stacks_;
  std::unordered_map<FrameId, std::size_t> indices_;
  ScriptJson table_ = ScriptJson::array();
};

}  // namespace snug::reporting
