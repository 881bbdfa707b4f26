#include "trace/stacks.hpp"

#include <array>

namespace snug {

FrameId Stacks::frame(std::string_view function, std::string_view file, std::uint32_t line) {
  clip_names(function, file);
  const std::array<std::size_t, 2> numbers{line, function.size()};
  key_.assign(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  key_.append(function).append(file);
  const auto [entry, added] = frame_ids_.try_emplace(key_, static_cast<FrameId>(frames_.size()));
  if (added) frames_.push_back({std::string(function), std::string(file), line});
  return entry->second;
}

StackId Stacks::call(StackId caller, FrameId frame) {
  const auto [entry, added] = stack_ids_.try_emplace((std::uint64_t{caller} << 32) | frame,
                                                     static_cast<StackId>(calls_.size()));
  if (added) calls_.push_back({caller, frame});
  return entry->second;
}

}  // namespace snug
