// One call of a call stack, and what it tells a reader.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace snug {

// The text is the program's or the file's, so it may be any bytes.
struct Frame {
  std::string function;
  std::string file;        // May be empty.
  std::uint32_t line = 0;  // Zero if it is not known.

  auto operator<=>(const Frame&) const = default;
};

// To a thousand bytes each. It is the end of a path that tells files apart.
inline void clip_names(std::string_view& function, std::string_view& file) {
  constexpr std::size_t longest = 1000;
  function = function.substr(0, longest);
  file.remove_prefix(minus_or_zero(file.size(), longest));
}

// How much a frame tells its reader about a buffer, from least to most.
enum class FrameRole : std::uint8_t {
  plumbing,   // The unwinder, the interpreter, dispatch, call wrappers.
  native,     // Other C++, or an annotation.
  operation,  // An operator of PyTorch, or a node of its backward pass.
  framework,  // A framework's Python, the standard library, generated code.
  package,    // Another installed package.
  own,        // The job's own Python.
};

FrameRole role_of(const Frame& frame);

// Among equals the inner frame is the more exact, but operators call others as a detail of theirs.
inline bool tells_more(FrameRole inner, FrameRole outer) {
  return inner > outer || (inner == outer && inner != FrameRole::operation);
}

// A node of the backward pass, which the adapter puts under the stack of its forward operation.
inline bool is_backward(const Frame& frame) {
  return frame.function.starts_with("backward: ");
}

// Such as "models/gpt.py:42 in forward". It is not yet printable.
std::string short_name_of(const Frame& frame);

}  // namespace snug
