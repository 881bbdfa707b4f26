#include "runtime/stacks/stacks.hpp"

#include <chrono>
#include <mutex>

#include "base/error.hpp"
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

const StackNode* take_stack(bool has_driver) noexcept {
  const StackSource source = stack_source.load(std::memory_order_acquire);
  const auto* stack = static_cast<const StackNode*>(source != nullptr ? source() : nullptr);
  if (stack != nullptr) return stack;
  const Uncancellable guard;
  report_on_failure([&] {
    const std::scoped_lock lock(stacks_mutex);
    // Another thread may have had the loader's lock at the fork, which a child then never gets.
    // One that has loaded a driver has shown that it does.
    if (is_forked_child && !has_driver) return;
    // Reading the symbols of a framework's libraries would take long, and tell little.
    stack = stack_tables().native.take(/*with_symbols=*/source == nullptr);
  });
  return stack;
}

}  // namespace

const StackNode* push_frame(const StackNode* caller, std::string_view function,
                            std::string_view file, std::uint32_t line) {
  const std::scoped_lock lock(stacks_mutex);
  return stack_tables().tree.push(caller, function, file, line);
}

const StackNode* current_stack(bool has_driver) noexcept {
  constexpr std::chrono::microseconds long_delay(50);
  ++stack_delays.under_way;
  const auto start = std::chrono::steady_clock::now();
  const StackNode* stack = take_stack(has_driver);
  if (std::chrono::steady_clock::now() - start > long_delay) ++stack_delays.long_ones;
  --stack_delays.under_way;
  return stack;
}

void hold_stacks_for_fork() {
  stacks_mutex.lock();
}

void release_stacks_after_fork(bool in_child) {
  if (in_child) {
    is_forked_child = true;
    stack_delays.under_way = 0;
  }
  stacks_mutex.unlock();
}

}  // namespace snug
