#include "runtime/stacks/stacks.hpp"

#include <map>

#include "base/error.hpp"
#include "runtime/stacks/native_stack.hpp"

namespace snug {
namespace {

struct StackTree {
  std::map<Frame, FrameRole> frames;
  std::map<std::pair<const StackNode*, const Frame*>, StackNode> nodes;
};

// Never destroyed: static destructors may allocate.
StackTree& stack_tree() {
  static StackTree* tree = nullptr;
  if (tree == nullptr) tree = new StackTree();
  return *tree;
}

}  // namespace

std::mutex& stacks_mutex() {
  constinit static std::mutex mutex;
  return mutex;
}

const StackNode* push_frame(const StackNode* caller, std::string_view function,
                            std::string_view file, std::uint32_t line) {
  clip_names(function, file);
  Frame wanted{std::string(function), std::string(file), line};
  const std::scoped_lock lock(stacks_mutex());
  StackTree& tree = stack_tree();
  auto known = tree.frames.find(wanted);
  if (known == tree.frames.end()) known = tree.frames.emplace(wanted, role_of(wanted)).first;
  const auto& [frame, role] = *known;
  const bool names_it = caller == nullptr || tells_more(role, caller->role);
  const StackNode node{caller, &frame, names_it ? &frame : caller->line,
                       names_it ? role : caller->role};
  return &tree.nodes.try_emplace({caller, &frame}, node).first->second;
}

const StackNode* current_stack() noexcept {
  const StackSource source = stack_source.load(std::memory_order_acquire);
  const auto* stack = static_cast<const StackNode*>(source != nullptr ? source() : nullptr);
  // Reading the debug information of a framework's libraries would take long, and tell little.
  if (stack == nullptr) report_on_failure([&] { stack = native_stack(source == nullptr); });
  return stack;
}

}  // namespace snug
