#pragma once

#include <map>
#include <memory>

#include "hooks/spilling/kernel_words.hpp"
#include "runtime/address_book.hpp"

namespace snug::hooks {

// The heap's addresses that the nodes of each executable graph name. Thread-safe.
class GraphWords {
 public:
  using Words = std::shared_ptr<const std::vector<Address>>;

  explicit GraphWords(KernelWords& kernels) : kernels_(kernels) {}

  void learn(void* executable, void* graph, const AddressBook& book);
  void forget(void* executable);
  // Null if it is not known.
  Words of(void* executable);

 private:
  void read_graph(void* graph, std::vector<Address>& words);

  KernelWords& kernels_;
  static constexpr cuda::Entry optional = cuda::Entry::optional;
  const cuda::Function<void*, void**, std::size_t*> nodes_{"cuGraphGetNodes", optional};
  const cuda::Function<void*, int*> type_{"cuGraphNodeGetType", optional};
  const cuda::Function<void*, cuda::KernelNode*> kernel_{"cuGraphKernelNodeGetParams_v2", optional};
  const cuda::Function<void*, cuda::Copy3d*> copy_{"cuGraphMemcpyNodeGetParams", optional};
  const cuda::Function<void*, cuda::FillNode*> fill_{"cuGraphMemsetNodeGetParams", optional};
  const cuda::Function<void*, void**> child_{"cuGraphChildGraphNodeGetGraph", optional};
  std::mutex mutex_;
  std::map<void*, Words> known_;
};

}  // namespace snug::hooks
