#include "cli/top/charts.hpp"

#include <fmt/format.h>

#include <cmath>

namespace snug::cli::top {

std::string short_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{}B", bytes);
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 999.5; ++unit) value /= kib;
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f}{}", value, decimals, std::string_view("BKMGTPE").at(unit));
}

std::string sparkline(const std::vector<neighbours::Sample>& history,
                      std::uint64_t neighbours::Sample::* figure, bool unicode) {
  constexpr std::array blocks{"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  constexpr std::array marks{"_", ".", ":", "-", "=", "+", "*", "#"};
  constexpr std::size_t per_column = neighbours::Answer().history.size() / sparkline_columns;
  std::uint64_t scale = 1;
  for (const neighbours::Sample& sample : history)
    scale = std::max({scale, sample.live, sample.held});
  std::string text;
  for (std::size_t column = sparkline_columns; column-- > 0;) {
    const std::size_t first = column * per_column;
    std::uint64_t peak = 0;
    for (std::size_t age = first; age < std::min(first + per_column, history.size()); ++age)
      peak = std::max(peak, history[age].*figure);
    const auto level = static_cast<std::size_t>(
        std::ceil(static_cast<double>(peak) / static_cast<double>(scale) * (blocks.size() - 1)));
    text += first < history.size() ? (unicode ? blocks : marks).at(level) : " ";
  }
  return text;
}

UsageBar::UsageBar(const Device& device, bool unicode) {
  std::uint64_t live = 0;
  std::uint64_t cached = 0;
  std::uint64_t taken = 0;
  for (const Process& process : device.processes) {
    // What is beyond the held memory has spilled, and is not on the device.
    const Figures& figures = process.figures;
    live += std::min(figures.live, figures.held);
    cached += std::min(figures.cached, minus_or_zero(figures.held, figures.live));
    taken += process.taken();
  }
  const std::uint64_t used = device.used.value_or(taken);
  parts_ = {{"live", unicode ? "█" : "#", Style::live, live},
            {"cached", unicode ? "▓" : "=", Style::cached, cached},
            {"other", unicode ? "▒" : "+", Style::other, minus_or_zero(used, live + cached)},
            // Only the driver knows what other programs use.
            {device.used ? "free" : "", unicode ? "·" : ".", Style::faint,
             minus_or_zero(device.total.value_or(0), used)}};
}

Line UsageBar::bar(std::size_t columns) const {
  double total = 0;
  for (const Part& part : parts_) total += static_cast<double>(part.bytes);
  Line line;
  double so_far = 0;
  long drawn = 0;
  for (const Part& part : parts_) {
    so_far += static_cast<double>(part.bytes);
    const long end = std::lround(so_far / std::max(total, 1.0) * static_cast<double>(columns));
    std::string glyphs;
    for (; drawn < end; ++drawn) glyphs += part.glyph;
    line += Line(glyphs, part.style);
  }
  return line;
}

std::vector<Line> UsageBar::legend() const {
  std::vector<Line> entries;
  for (const Part& part : parts_) {
    if (part.bytes == 0 || *part.name == '\0') continue;
    entries.push_back(Line(part.glyph, part.style) +
                      fmt::format(" {} {}", short_size(part.bytes), part.name));
  }
  return entries;
}

}  // namespace snug::cli::top
