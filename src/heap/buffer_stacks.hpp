#pragma once

#include <map>
#include <unordered_map>

#include "core/events.hpp"
#include "core/stack_node.hpp"

namespace snug {

struct LineShare {
  const Frame* line = nullptr;
  std::size_t bytes = 0;
  std::size_t buffers = 0;
};

// The call stack of each live buffer of a heap, and what each line of the program holds. It is one
// of the heap's observers.
class BufferStacks {
 public:
  void observe(const HeapEvent& event) noexcept;

  // Null if it has none.
  [[nodiscard]] const StackNode* of(const Block& block) const;
  // Without the buffers that sleep. Its time goes with the lines, not the buffers.
  [[nodiscard]] std::vector<LineShare> lines() const;

 private:
  void add(const Block& block, const StackNode& stack);
  void remove(const Block& block);

  std::unordered_map<const Block*, const StackNode*> stacks_;
  std::map<std::pair<const Frame*, const Arena*>, LineShare> shares_;
};

}  // namespace snug
