#include "hooks/spilling/graph_words.hpp"

namespace snug::hooks {
namespace {

// A node that the driver will not describe only goes without hints.
template <typename Function, typename... Arguments>
bool answers(const Function& function, Arguments... arguments) {
  return function.unchecked != nullptr && function.unchecked(arguments...) == cuda::success;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program nests its graphs.
void GraphWords::read_graph(void* graph, std::vector<Address>& words) {
  std::size_t count = 0;
  if (!answers(nodes_, graph, nullptr, &count) || count == 0) return;
  std::vector<void*> nodes(count);
  if (!answers(nodes_, graph, nodes.data(), &count)) return;
  for (void* node : nodes) {
    int type = 0;
    if (!answers(type_, node, &type)) continue;
    if (cuda::KernelNode call; type == cuda::node_kernel && answers(kernel_, node, &call)) {
      kernels_.read(
          {call.function != nullptr ? call.function : call.kernel, call.parameters, call.extra},
          words);
    } else if (cuda::Copy3d copy; type == cuda::node_copy && answers(copy_, node, &copy)) {
      words.insert(words.end(), {copy.from.device, copy.to.device});
    } else if (cuda::FillNode fill; type == cuda::node_fill && answers(fill_, node, &fill)) {
      words.push_back(fill.to);
    } else if (void* child = nullptr; type == cuda::node_graph && answers(child_, node, &child)) {
      read_graph(child, words);
    }
  }
}

void GraphWords::learn(void* executable, void* graph, const AddressBook& book) {
  std::vector<Address> words;
  read_graph(graph, words);
  std::erase_if(words, [&](Address word) { return book.owner_of(word) == nullptr; });
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  Words shared = std::make_shared<const std::vector<Address>>(std::move(words));
  const std::scoped_lock lock(mutex_);
  known_[executable] = std::move(shared);
}

void GraphWords::forget(void* executable) {
  const std::scoped_lock lock(mutex_);
  known_.erase(executable);
}

GraphWords::Words GraphWords::of(void* executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = known_.find(executable);
  return found != known_.end() ? found->second : nullptr;
}

}  // namespace snug::hooks
