#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace snug::reporting {

// JSON that is safe inside a <script> element, whatever bytes its strings had. It is kept as text,
// which for a page's many numbers is smaller than a tree, and is far quicker to compile.
class ScriptJson {
 public:
  ScriptJson() = default;
  ScriptJson(std::string_view text);
  ScriptJson(const std::string& text) : ScriptJson(std::string_view(text)) {}
  ScriptJson(const char* text) : ScriptJson(std::string_view(text)) {}
  ScriptJson(bool value) : text_(value ? "true" : "false") {}
  ScriptJson(double value);
  template <std::unsigned_integral Number>
  ScriptJson(Number value) : text_(std::to_string(value)) {}
  template <typename Value>
  ScriptJson(const std::optional<Value>& value) : ScriptJson(value ? *value : ScriptJson()) {}

  // The keys are written as they are.
  static ScriptJson object(std::initializer_list<std::pair<const char*, ScriptJson>> members);
  static ScriptJson array();
  // Of an array.
  void push(const ScriptJson& item);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace snug::reporting
