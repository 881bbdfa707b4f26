#include "runtime/stacks/native_stack.hpp"

#include <unwind.h>

#include "runtime/loaded_libraries.hpp"
#include "runtime/stacks/symbols.hpp"

namespace snug {
namespace {

// Innermost first.
struct ReturnAddresses {
  // Not by `backtrace`, whose first call loads a library.
  ReturnAddresses() {
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* result) {
          auto& [found, number] = *static_cast<ReturnAddresses*>(result);
          if (const Address address = _Unwind_GetIP(frame); address != 0) found[number++] = address;
          return number < found.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
        },
        this);
  }

  std::array<Address, 128> all{};
  std::size_t count = 0;
};

}  // namespace

const StackNode* NativeStacks::take(bool with_symbols) {
  if (const std::uint64_t unloads = count_loads().removed;
      std::exchange(unloads_, unloads) != unloads) {
    stacks_.clear();
    frames_.clear();
  }
  const ReturnAddresses returns;
  const auto addresses = std::span(returns.all).first(returns.count);
  const StackNode*& known = stacks_[std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(addresses.data()), addresses.size_bytes()})];
  if (known != nullptr) return known;

  const auto entry = std::ranges::find_if_not(
      addresses, [](Address each) { return is_go_between_library(library_at(each).name); });
  const StackNode* stack = nullptr;
  for (auto next = addresses.end(); next != entry;) {
    std::vector<Frame>& frames = frames_[*--next];
    if (frames.empty()) frames = look_up_call(*next, with_symbols);
    for (const Frame& frame : frames)
      stack = tree_.push(stack, frame.function, frame.file, frame.line);
  }
  return known = stack;
}

}  // namespace snug
