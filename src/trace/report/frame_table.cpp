#include "trace/report/frame_table.hpp"

#include <vector>

namespace snug::reporting {

ScriptJson clipped(std::string_view text, std::size_t most) {
  if (text.size() <= most) return text;
  return std::string(text.substr(0, most)) + "…";
}

ScriptJson FrameTable::frame(FrameId id) {
  constexpr std::size_t most_path = 200;
  if (id == no_frame) return {};
  const auto [entry, added] = indices_.try_emplace(id, indices_.size());
  if (added) {
    const Frame& frame = stacks_.frames()[id];
    const std::size_t cut = minus_or_zero(frame.file.size(), most_path);
    table_.push(ScriptJson::object({{"name", clipped(frame.function)},
                                    {"file", (cut > 0 ? "…" : "") + frame.file.substr(cut)},
                                    {"line", frame.line},
                                    {"inner", role_of(frame) < FrameRole::package}}));
  }
  return entry->second;
}

ScriptJson FrameTable::stack(StackId id) {
  constexpr std::size_t most_inner = 120;
  constexpr std::size_t most_outer = 40;
  constexpr std::size_t most_text = mib;
  std::vector<FrameId> frames;
  for (; id != no_stack; id = stacks_.caller(id)) frames.push_back(stacks_.innermost(id));

  ScriptJson list = ScriptJson::array();
  bool in_gap = false;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const bool shown = (i < most_inner || frames.size() - i <= most_outer) &&
                       (table_.text().size() < most_text || indices_.contains(frames[i]));
    if (shown || !in_gap) list.push(frame(shown ? frames[i] : no_frame));
    in_gap = !shown;
  }
  return list;
}

}  // namespace snug::reporting
