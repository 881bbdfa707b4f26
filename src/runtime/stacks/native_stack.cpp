#include "runtime/stacks/native_stack.hpp"

#include <execinfo.h>

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>

#include "base/uncancellable.hpp"
#include "runtime/stacks/stacks.hpp"
#include "runtime/stacks/symbols.hpp"

namespace snug {
namespace {

constexpr int most_native_frames = 128;

// What is known of return addresses. Once a library is unloaded, another may come to lie at its
// addresses, so all is forgotten.
struct KnownAddresses {
  std::uint64_t unloads = 0;
  std::unordered_map<std::size_t, const StackNode*> stacks;  // By the hash of their addresses.
  std::unordered_map<void*, std::vector<Frame>> frames;
};

template <typename Step>
auto with_known(const Loads& loads, const Step& step) {
  static KnownAddresses* known = nullptr;
  const std::scoped_lock lock(stacks_mutex());
  if (known == nullptr) known = new KnownAddresses();
  if (loads.removed > known->unloads) *known = {loads.removed};
  return step(*known);
}

std::vector<Frame> frames_at(void* address, const Loads& loads, bool with_lines) {
  std::vector<Frame> frames =
      with_known(loads, [&](KnownAddresses& known) { return known.frames[address]; });
  if (!frames.empty()) return frames;
  frames = look_up_call(address, with_lines);
  with_known(loads, [&](KnownAddresses& known) { known.frames[address] = frames; });
  return frames;
}

}  // namespace

const StackNode* native_stack(bool with_lines) {
  const Uncancellable guard;
  std::array<void*, most_native_frames> all{};
  const auto addresses =
      std::span(all).first(static_cast<std::size_t>(backtrace(all.data(), most_native_frames)));
  const std::size_t key = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(addresses.data()), addresses.size_bytes()});
  const Loads loads = count_loads();
  const StackNode* stack =
      with_known(loads, [&](KnownAddresses& known) { return known.stacks[key]; });
  if (stack != nullptr) return stack;

  const auto entry = std::ranges::find_if_not(addresses, is_in_snugalloc);
  for (auto next = addresses.end(); next != entry;) {
    for (const Frame& frame : frames_at(*--next, loads, with_lines))
      stack = push_frame(stack, frame.function, frame.file, frame.line);
  }
  return with_known(loads, [&](KnownAddresses& known) { return known.stacks[key] = stack; });
}

}  // namespace snug
