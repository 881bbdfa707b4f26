#include "heap/buffer_stacks.hpp"

#include "heap/arena.hpp"

namespace snug {

void BufferStacks::observe(const HeapEvent& event) noexcept {
  if (event.change == Change::freed) remove(*event.block);
  if (event.change != Change::allocated || event.request.stack == nullptr) return;
  report_on_failure([&] { add(*event.block, *event.request.stack); });
}

void BufferStacks::add(const Block& block, const StackNode& stack) {
  stacks_.emplace(&block, &stack);
  undo_on_failure(
      [&] {
        LineShare& share = shares_[{stack.line, block.arena}];
        share = {stack.line, share.bytes + block.requested, share.buffers + 1};
      },
      [&] { stacks_.erase(&block); });
}

void BufferStacks::remove(const Block& block) {
  const auto found = stacks_.extract(&block);
  if (!found) return;
  const auto share = shares_.find({found.mapped()->line, block.arena});
  share->second.bytes -= block.requested;
  if (--share->second.buffers == 0) shares_.erase(share);
}

const StackNode* BufferStacks::of(const Block& block) const {
  const auto found = stacks_.find(&block);
  return found != stacks_.end() ? found->second : nullptr;
}

std::vector<LineShare> BufferStacks::lines() const {
  std::vector<LineShare> lines;
  for (const auto& [key, share] : shares_) {
    if (key.second->asleep()) continue;
    if (lines.empty() || lines.back().line != share.line) lines.push_back({share.line});
    lines.back().bytes += share.bytes;
    lines.back().buffers += share.buffers;
  }
  return lines;
}

}  // namespace snug
