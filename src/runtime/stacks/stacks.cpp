#include "runtime/stacks/stacks.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/program_clock.hpp"
#include "base/uncancellable.hpp"
#include "runtime/stacks/native_stack.hpp"

namespace snug {
namespace {

struct StackTables {
  StackTree tree;
  NativeStacks native{tree};
};

// Guards the next two. No lock is taken under it but the loader's on its list.
constinit std::mutex stacks_mutex;
bool is_forked_child = false;

// Never destroyed: static destructors may allocate.
StackTables& stack_tables() {
  static StackTables* tables = nullptr;
  if (tables == nullptr) tables = new StackTables();
  return *tables;
}

}  // namespace

// A source may be called by others than `current_stack`.
const StackNode* push_frame(const StackNode* caller, std::string_view function,
                            std::string_view file, std::uint32_t line) {
  const ProgramClock::Pause held_up;
  const std::scoped_lock lock(stacks_mutex);
  return stack_tables().tree.push(caller, function, file, line);
}

const StackNode* current_stack() noexcept {
  const ProgramClock::Pause held_up;
  const StackSource source = stack_source.load(std::memory_order_acquire);
  const auto* stack = static_cast<const StackNode*>(source != nullptr ? source() : nullptr);
  if (stack != nullptr) return stack;
  const Uncancellable guard;
  report_on_failure([&] {
    const std::scoped_lock lock(stacks_mutex);
    // Another thread may have had the loader's lock at the fork, which a child then never gets.
    if (is_forked_child) return;
    // Reading the symbols of a framework's libraries would take long, and tell little.
    stack = stack_tables().native.take(/*with_symbols=*/source == nullptr);
  });
  return stack;
}

void hold_stacks_for_fork() {
  stacks_mutex.lock();
}

void release_stacks_after_fork(bool in_child) {
  if (in_child) is_forked_child = true;
  stacks_mutex.unlock();
}

}  // namespace snug
