#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/stacks/stack_tree.hpp"

namespace snug {

// Unwinds threads, and remembers what it has named. Not thread-safe.
class NativeStacks {
 public:
  explicit NativeStacks(StackTree& tree) : tree_(tree) {}

  // The calling thread's, from where it left the program's own code.
  const StackNode* take(bool with_symbols);

 private:
  StackTree& tree_;
  // Another library may come to lie at the addresses of one that is unloaded, so all is forgotten.
  std::uint64_t unloads_ = 0;
  std::unordered_map<std::size_t, const StackNode*> stacks_;  // By the hash of their addresses.
  std::unordered_map<Address, std::vector<Frame>> frames_;
};

}  // namespace snug
