// Figures in a few columns. Without `unicode` they are drawn in ASCII.
#pragma once

#include "cli/top/line.hpp"
#include "cli/top/survey.hpp"

namespace snug::cli::top {

// "512B", "1.50G" or "128M", in powers of 1024.
std::string short_size(std::uint64_t bytes);

inline constexpr std::size_t sparkline_columns = 20;
// The peaks of one figure, newest at the right. The scale is the same for both figures.
std::string sparkline(const std::vector<neighbours::Sample>& history,
                      std::uint64_t neighbours::Sample::* figure, bool unicode);

// Live, cached, other and free memory, each with its glyph and size.
class UsageBar {
 public:
  UsageBar(const Device& device, bool unicode);

  [[nodiscard]] Line bar(std::size_t columns) const;
  [[nodiscard]] std::vector<Line> legend() const;

 private:
  struct Part {
    const char* name;
    const char* glyph;
    Style style;
    std::uint64_t bytes = 0;
  };

  std::vector<Part> parts_;
};

}  // namespace snug::cli::top
