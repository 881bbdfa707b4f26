#pragma once

#include "runtime/stacks/stacks.hpp"

namespace snug {

// Stands in for an interpreter: while it lives, each thread is at the line that it last named.
class Lines {
 public:
  Lines() {
    stack_source = []() -> const void* { return current; };
  }
  ~Lines() { stack_source = nullptr; }
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;

  static void go_to(std::uint32_t line, std::string_view function = "step") {
    const StackNode* own =
        push_frame(push_frame(nullptr, "main", "/job/main.py", 9), function, "/job/a.py", line);
    current = push_frame(own, "empty", "/env/site-packages/torch/new.py", 5);
  }

 private:
  static inline thread_local const StackNode* current = nullptr;
};

}  // namespace snug
