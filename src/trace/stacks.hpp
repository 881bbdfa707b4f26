#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/frame.hpp"

namespace snug {

using FrameId = std::uint32_t;
using StackId = std::uint32_t;
inline constexpr StackId no_stack = 0;

// Call stacks as a tree in which each is stored once, so that equal stacks have equal ids.
class Stacks {
 public:
  FrameId frame(std::string_view function, std::string_view file, std::uint32_t line);
  StackId call(StackId caller, FrameId frame);

  // Of any stack but `no_stack`.
  [[nodiscard]] FrameId innermost(StackId stack) const { return calls_[stack].frame; }
  [[nodiscard]] StackId caller(StackId stack) const { return calls_[stack].caller; }

  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }
  [[nodiscard]] std::size_t size() const { return calls_.size(); }

 private:
  struct Call {
    StackId caller = no_stack;
    FrameId frame = 0;
  };

  std::vector<Frame> frames_;
  std::vector<Call> calls_{1};
  std::unordered_map<std::string, FrameId> frame_ids_;
  std::unordered_map<std::uint64_t, StackId> stack_ids_;
  std::string key_;
};

}  // namespace snug
