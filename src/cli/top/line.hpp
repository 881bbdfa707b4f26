#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/printable.hpp"

namespace snug::cli::top {

enum class Style : std::uint8_t { plain, strong, faint, heading, live, cached, other, alert };

// Printable text, in runs of one style.
class Line {
 public:
  struct Run {
    std::string text;
    Style style = Style::plain;
  };

  Line() = default;
  Line(std::string text, Style style = Style::plain) : runs_{{std::move(text), style}} {}

  Line& operator+=(const Line& more) {
    runs_.insert(runs_.end(), more.runs_.begin(), more.runs_.end());
    return *this;
  }
  friend Line operator+(Line line, const Line& more) { return line += more; }

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] std::size_t columns() const { return columns_of(text()); }
  [[nodiscard]] std::string text() const {
    std::string all;
    for (const Run& run : runs_) all += run.text;
    return all;
  }

 private:
  std::vector<Run> runs_;
};

inline Line spaces(std::size_t count, Style style = Style::plain) {
  return {std::string(count, ' '), style};
}

}  // namespace snug::cli::top
