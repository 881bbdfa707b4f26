#pragma once

#include <limits>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/formats/pickle.hpp"
#include "trace/limits.hpp"
#include "trace/stacks.hpp"

namespace snug {

// Turns a snapshot's lists of frames into stacks. PyTorch pickles each frame once, so equal lists
// mostly have equal ids, and are looked up by those.
class SnapshotStacks {
 public:
  SnapshotStacks(Pickle& pickle, Stacks& stacks)
      : pickle_(pickle), stacks_(stacks), frames_(pickle.objects(), unknown) {}

  // Of an event or a block. Old releases give a block a history, with the newest entry first.
  StackId of(Pickle::Id owner) {
    if (const auto history = pickle_.list(pickle_.find(owner, "history")); !history.empty())
      owner = history.front();
    std::span<const Pickle::Id> frames = pickle_.list(pickle_.find(owner, "frames"));
    frames = frames.first(std::min(frames.size(), limits::stack_frames));
    if (frames.empty()) return no_stack;
    const auto [entry, added] = lists_.try_emplace(
        std::string_view(reinterpret_cast<const char*>(frames.data()), frames.size_bytes()));
    if (added) {
      for (const Pickle::Id each : std::views::reverse(frames)) {
        entry->second = stacks_.call(entry->second, frame(each));
      }
    }
    return entry->second;
  }

 private:
  static constexpr FrameId unknown = std::numeric_limits<FrameId>::max();

  FrameId frame(Pickle::Id id) {
    if (frames_[id] == unknown) {
      const std::string_view file = pickle_.text(pickle_.find(id, "filename"));
      const std::uint64_t line = pickle_.integer(pickle_.find(id, "line")).value_or(0);
      frames_[id] = stacks_.frame(pickle_.text(pickle_.find(id, "name")), file == "??" ? "" : file,
                                  static_cast<std::uint32_t>(line));
    }
    return frames_[id];
  }

  Pickle& pickle_;
  Stacks& stacks_;
  std::vector<FrameId> frames_;
  std::unordered_map<std::string_view, StackId> lists_;
};

}  // namespace snug
