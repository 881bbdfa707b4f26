#include "cli/top/columns.hpp"

#include <fmt/format.h>

#include <span>

#include "base/text.hpp"
#include "cli/top/charts.hpp"

namespace snug::cli::top {

using Cell = std::optional<std::uint64_t>;

struct Column {
  [[nodiscard]] std::size_t width() const { return 1 + std::max<std::size_t>(6, title.size()); }
  [[nodiscard]] std::string format(std::uint64_t value) const {
    return is_count ? std::to_string(value) : short_size(value);
  }

  std::string_view title;
  Cell (*of)(const Process&);
  Style style = Style::plain;
  bool is_count = false;
};

namespace {

template <std::uint64_t Figures::* Member>
Cell figure_of(const Process& process) {
  return process.has_figures() ? Cell(process.figures.*Member) : Cell();
}

constexpr std::array all_columns{
    Column{"LIVE", figure_of<&Figures::live>, Style::live},
    Column{"CACHED", figure_of<&Figures::cached>, Style::cached},
    Column{"PENDING", figure_of<&Figures::pending>},
    Column{"SPILLED", figure_of<&Figures::spilled>},
    Column{"SLEEPING", figure_of<&Figures::sleeping>},
    Column{"OUTSIDE", figure_of<&Figures::outside>},
    Column{"CONTEXT", [](const Process& process) { return process.unaccounted(); }},
    Column{"DRIVER", [](const Process& process) { return process.by_driver; }, Style::strong},
    Column{"SHORT", figure_of<&Figures::shortages>, Style::alert, true},
};
// The order in which they get room, before the first chart and after it.
constexpr std::array<std::string_view, 4> chief{"LIVE", "CACHED", "DRIVER", "SPILLED"};
constexpr std::array<std::string_view, 5> lesser{"SHORT", "OUTSIDE", "CONTEXT", "SLEEPING",
                                                 "PENDING"};
// Pending memory comes and goes, and the layout must not follow it.
constexpr std::array always_wanted{"LIVE", "CACHED", "PENDING"};
constexpr std::size_t least_for_command = 18;

template <typename Test>
bool any_process(const Survey& survey, const Test& test) {
  return std::ranges::any_of(survey.devices, [&](const Device& device) {
    return std::ranges::any_of(device.processes, test);
  });
}

Line state_of(const Process& process) {
  constexpr std::array words{"", "no answer", "stopped", "other release", "not on snugalloc"};
  return {words.at(static_cast<std::size_t>(process.state)),
          process.state == Process::State::other ? Style::faint : Style::alert};
}

}  // namespace

Columns::Columns(const Survey& survey, std::size_t width, bool unicode) : unicode_(unicode) {
  std::size_t room = minus_or_zero(width, pid_columns + 2 + least_for_command);
  const auto take = [&](std::size_t columns) {
    const bool fits = columns <= room;
    if (fits) room -= columns;
    return fits;
  };
  // First those that have something to show, then those that are all zero.
  const auto add_columns = [&](std::span<const std::string_view> titles, bool even_zeros) {
    for (const std::string_view title : titles) {
      const Column* column = std::ranges::find(all_columns, title, &Column::title);
      const bool wanted = std::ranges::count(always_wanted, title) > 0 ||
                          any_process(survey, [&](const Process& process) {
                            const Cell cell = column->of(process);
                            return cell && (even_zeros || *cell > 0);
                          });
      if (wanted && std::ranges::count(shown_, column) == 0 &&
          (take(column->width()) || shown_.empty())) {
        shown_.push_back(column);
      }
    }
  };
  add_columns(chief, /*even_zeros=*/false);
  if (take(sparkline_columns + 2)) ++sparklines_;
  add_columns(lesser, /*even_zeros=*/false);
  // What is left is shared with the command.
  room = minus_or_zero(room, least_for_command);
  if (sparklines_ > 0 && take(sparkline_columns + 2)) ++sparklines_;
  add_columns(chief, /*even_zeros=*/true);
  add_columns(lesser, /*even_zeros=*/true);
  std::ranges::sort(shown_);
}

Line Columns::heading() const {
  std::string text = fmt::format("{:>{}}", "PID", pid_columns);
  for (const Column* column : shown_) text += fmt::format("{:>{}}", column->title, column->width());
  for (std::size_t i = 0; i < sparklines_; ++i) {
    text += fmt::format("  {:<{}}", i == 0 ? "LIVE, LAST MINUTE" : "HELD, LAST MINUTE",
                        sparkline_columns);
  }
  return {text + "  ", Style::heading};
}

Line Columns::row(const Process& process) const {
  Line line(
      fmt::format("{:>{}}", process.pid != 0 ? std::to_string(process.pid) : "?", pid_columns));
  for (const Column* column : shown_) {
    const Cell cell = column->of(process);
    const std::uint64_t value = cell.value_or(0);
    const char* nothing = cell ? "0" : "-";
    line += Line(
        fmt::format(" {:>{}}", value > 0 ? column->format(value) : nothing, column->width() - 1),
        value > 0 ? column->style : Style::faint);
  }
  const Line state = state_of(process);
  if (!process.has_figures() && sparklines_ == 0) return line + spaces(2) + state + Line(": ");
  for (std::size_t i = 0; i < sparklines_; ++i) {
    line += spaces(2);
    if (i == 0 && !process.has_figures()) {
      line += state + spaces(sparkline_columns - state.columns());
    } else {
      const auto figure = i == 0 ? &neighbours::Sample::live : &neighbours::Sample::held;
      line +=
          Line(sparkline(process.history, figure, unicode_), i == 0 ? Style::live : Style::cached);
    }
  }
  return line + spaces(2);
}

std::vector<Line> Columns::left_out(const Process& process) const {
  std::vector<Line> figures;
  for (const Column& column : all_columns) {
    const std::uint64_t value = column.of(process).value_or(0);
    if (value > 0 && std::ranges::count(shown_, &column) == 0)
      figures.emplace_back(lowercase(column.title) + " " + column.format(value));
  }
  return figures;
}

}  // namespace snug::cli::top
