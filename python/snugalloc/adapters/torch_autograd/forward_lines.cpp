// Gives the allocations of PyTorch's backward pass the stack of the forward operation that they
// belong to. Autograd numbers the nodes that each thread makes, and tells the number both to the
// operation that makes a node and to the node when it runs.
#include <ATen/record_function.h>

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "snugalloc/snugalloc.h"

namespace snug::torch_autograd {
namespace {

// The stacks of the latest nodes of all threads. Whoever writes a slot holds it, and nobody waits.
class ForwardStacks {
 public:
  void put(uint64_t thread, int64_t node, snug_stack stack) {
    Slot& slot = slot_of(thread, node);
    if (slot.key.exchange(busy) == busy) return;
    slot.stack = stack;
    slot.key = key_of(thread, node);
  }

  // Null if a later node has taken its place.
  snug_stack find(uint64_t thread, int64_t node) {
    const Slot& slot = slot_of(thread, node);
    if (slot.key != key_of(thread, node)) return nullptr;
    const snug_stack stack = slot.stack;
    return slot.key == key_of(thread, node) ? stack : nullptr;
  }

 private:
  struct Slot {
    std::atomic<uint64_t> key;
    std::atomic<snug_stack> stack;
  };
  static constexpr uint64_t busy = ~uint64_t{0};

  static uint64_t key_of(uint64_t thread, int64_t node) {
    return (thread << 44) + static_cast<uint64_t>(node);
  }
  Slot& slot_of(uint64_t thread, int64_t node) {
    return slots_[(static_cast<uint64_t>(node) + (thread * 162'007)) % slots_.size()];
  }

  std::array<Slot, size_t{1} << 18> slots_{};
};

ForwardStacks forward_stacks;
std::atomic<snug_stack_source> python_source = nullptr;

snug_stack python_stack() {
  const snug_stack_source source = python_source;
  return source != nullptr ? source() : nullptr;
}

// While the engine evaluates a node: the node itself, its hooks, and the sums of its gradients. A
// node may run a backward pass of its own.
struct Evaluation;
thread_local Evaluation* evaluation = nullptr;

struct Evaluation final : at::ObserverContext {
  explicit Evaluation(std::string_view node) : name("backward: " + std::string(node)) {}

  const std::string name;
  Evaluation* const outer = std::exchange(evaluation, this);
  const snug_stack engine = python_stack();  // Null on the engine's own threads.
  snug_stack forward = nullptr;
  snug_stack stack = nullptr;  // Once it has been asked for.
};

// Python that a node runs, such as a hook or a checkpoint's second pass, has a stack of its own.
snug_stack current_stack() {
  const snug_stack python = python_stack();
  if (evaluation == nullptr || python != evaluation->engine) return python;
  if (evaluation->stack == nullptr &&
      snug_push_frame(evaluation->forward != nullptr ? evaluation->forward : python,
                      evaluation->name.c_str(), nullptr, 0, &evaluation->stack) != SNUG_OK) {
    return python;
  }
  return evaluation->stack;
}

// Operations that make no node have the number of the next one that does, so the last counts.
std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& call) {
  constexpr std::string_view evaluates = "autograd::engine::evaluate_function: ";
  if (call.scope() == at::RecordScope::BACKWARD_FUNCTION) {
    if (evaluation == nullptr || evaluation->forward != nullptr || call.seqNr() < 0) return nullptr;
    evaluation->forward = forward_stacks.find(call.forwardThreadId(), call.seqNr());
    evaluation->stack = nullptr;
  } else if (call.seqNr() >= 0) {
    forward_stacks.put(at::RecordFunction::currentThreadId(), call.seqNr(), current_stack());
  } else if (const std::string_view name = call.name(); name.starts_with(evaluates)) {
    return std::make_unique<Evaluation>(name.substr(evaluates.size()));
  }
  return nullptr;
}

void end(const at::RecordFunction& /*call*/, at::ObserverContext* context) {
  if (context != nullptr) evaluation = static_cast<Evaluation*>(context)->outer;
}

}  // namespace
}  // namespace snug::torch_autograd

// Once. Returns null, or why it cannot be done.
extern "C" SNUG_API const char* snug_install_torch_autograd() {
  using namespace snug::torch_autograd;
  snug_stack_source previous = nullptr;
  if (snug_set_stack_source(current_stack, &previous) != SNUG_OK) return snug_last_error();
  python_source = previous;
  at::addGlobalCallback(
      at::RecordFunctionCallback(begin, end)
          .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
  return nullptr;
}
