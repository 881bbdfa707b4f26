#pragma once

#include <map>

#include "core/stack_node.hpp"

namespace snug {

// Owns the nodes and their frames. Not thread-safe.
class StackTree {
 public:
  const StackNode* push(const StackNode* caller, std::string_view function, std::string_view file,
                        std::uint32_t line) {
    clip_names(function, file);
    const Frame wanted{std::string(function), std::string(file), line};
    auto known = frames_.find(wanted);
    if (known == frames_.end()) known = frames_.emplace(wanted, role_of(wanted)).first;
    const auto& [frame, role] = *known;
    const bool names_it = caller == nullptr || tells_more(role, caller->role);
    const StackNode node{caller, &frame, names_it ? &frame : caller->line,
                         names_it ? role : caller->role};
    return &nodes_.try_emplace({caller, &frame}, node).first->second;
  }

 private:
  std::map<Frame, FrameRole> frames_;
  std::map<std::pair<const StackNode*, const Frame*>, StackNode> nodes_;
};

}  // namespace snug
