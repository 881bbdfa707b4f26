#include "runtime/stacks/stacks.hpp"

#include "base/error.hpp"
#include "base/uncancellable.hpp"
#include "runtime/stacks/native_stack.hpp"

namespace snug {
namespace {

struct StackTables {
  StackTree tree;
  NativeStacks native{tree};
};

// Under the mutex. Never destroyed: static destructors may allocate.
StackTables& stack_tables() {
  static StackTables* tables = nullptr;
  if (tables == nullptr) tables = new StackTables();
  return *tables;
}

}  // namespace

std::mutex& stacks_mutex() {
  constinit static std::mutex mutex;
  return mutex;
}

const StackNode* push_frame(const StackNode* caller, std::string_view function,
                            std::string_view file, std::uint32_t line) {
  const std::scoped_lock lock(stacks_mutex());
  return stack_tables().tree.push(caller, function, file, line);
}

const StackNode* current_stack() noexcept {
  const StackSource source = stack_source.load(std::memory_order_acquire);
  const auto* stack = static_cast<const StackNode*>(source != nullptr ? source() : nullptr);
  if (stack != nullptr) return stack;
  const Uncancellable guard;
  report_on_failure([&] {
    const std::scoped_lock lock(stacks_mutex());
    // Reading the symbols of a framework's libraries would take long, and tell little.
    stack = stack_tables().native.take(/*with_symbols=*/source == nullptr);
  });
  return stack;
}

}  // namespace snug
