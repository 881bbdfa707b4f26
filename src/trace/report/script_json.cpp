#include "trace/report/script_json.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace snug::reporting {

// With no '<' there is no "</script>" and no "<!--". All that is not ASCII is escaped too.
ScriptJson::ScriptJson(std::string_view text) {
  const std::string quoted = nlohmann::json(std::string(text))
                                 .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  text_.clear();
  for (const char c : quoted) {
    if (c == '<') {
      text_ += "\\u003c";
    } else {
      text_ += c;
    }
  }
}

ScriptJson::ScriptJson(double value) {
  if (std::isfinite(value)) text_ = fmt::format("{:.12g}", value);
}

ScriptJson ScriptJson::object(std::initializer_list<std::pair<const char*, ScriptJson>> members) {
  ScriptJson result;
  std::string& text = result.text_ = "{";
  for (const auto& [key, value] : members) {
    text.append(text.size() > 1 ? ",\"" : "\"").append(key).append("\":").append(value.text_);
  }
  text += '}';
  return result;
}

ScriptJson ScriptJson::array() {
  ScriptJson result;
  result.text_ = "[]";
  return result;
}

void ScriptJson::push(const ScriptJson& item) {
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_.append(item.text_).push_back(']');
}

}  // namespace snug::reporting
