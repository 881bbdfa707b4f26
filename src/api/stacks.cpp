// The C API: call stacks of an interpreter.
#include "runtime/stacks/stacks.hpp"

#include "api/arguments.hpp"

using namespace snug;

snug_status snug_push_frame(snug_stack caller, const char* function, const char* file,
                            uint32_t line, snug_stack* stack) {
  return status_of([&] {
    snug_stack& pushed = result(stack, "stack");
    pushed = push_frame(static_cast<const StackNode*>(caller), &required(function, "function"),
                        file != nullptr ? file : "", line);
  });
}

snug_status snug_set_stack_source(snug_stack_source source, snug_stack_source* previous) {
  return status_of([&] { give_if_wanted(previous, stack_source.exchange(source)); });
}
