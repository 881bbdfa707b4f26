#include "trace/trace.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {

std::string TraceDevice::name() const {
  if (kind == "cpu") return kind;
  return kind == "device" ? std::to_string(index) : fmt::format("{}:{}", kind, index);
}

std::optional<std::size_t> Trace::peak_held() const {
  if (held.empty()) return {};
  return std::ranges::max(held, {}, &Level<std::size_t>::value).value;
}

std::size_t Trace::peak_spilled() const {
  return spilled.empty() ? 0 : std::ranges::max(spilled, {}, &Level<std::size_t>::value).value;
}

TraceDevice TraceDevice::parse(std::string_view name) {
  const std::string text = lowercase(trimmed(name));
  if (text == "cpu") return {text, 0};
  TraceDevice device;
  const char* number = text.data();
  if (const std::size_t colon = text.find(':'); colon != std::string::npos) {
    number += colon + 1;
    if (!text.starts_with("cuda:")) device.kind = text.substr(0, colon);
  }
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(number, end, device.index);
  if (error != std::errc() || rest != end) {
    fail(Cause::invalid_argument, "{} names no device; write it like 1, cpu or pinned:0",
         quote(name));
  }
  return device;
}

}  // namespace snug
