#include "cli/top/table.hpp"

#include <fmt/format.h>

#include "cli/top/charts.hpp"
#include "cli/top/columns.hpp"

namespace snug::cli::top {
namespace {

class Table {
 public:
  Table(const Survey& survey, const Layout& layout)
      : layout_(layout), columns_(survey, layout.width, layout.unicode) {
    for (const Device& device : survey.devices) add_device(device);
  }

  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

 private:
  static constexpr std::size_t longest_bar = 48;

  [[nodiscard]] std::string shown(const std::string& text) const {
    return layout_.unicode ? text : in_ascii(text);
  }

  // After `start`, and on further lines if they do not fit.
  void add_list(const Line& start, const std::vector<Line>& items) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0 && lines_.back().columns() + 3 + items[i].columns() <= layout_.width) {
        lines_.back() += spaces(3) + items[i];
      } else {
        lines_.push_back((i == 0 ? start : spaces(start.columns())) + items[i]);
      }
    }
  }

  void add_details(std::string_view title, const std::vector<Line>& items) {
    add_list(spaces(Columns::pid_columns + 2) + Line(fmt::format("{:<9}", title), Style::faint),
             items);
  }

  [[nodiscard]] std::vector<Line> largest_first(const Portions& portions) const {
    std::vector<std::pair<std::string, Portion>> sorted(portions.begin(), portions.end());
    std::ranges::sort(sorted, [](const auto& a, const auto& b) {
      return std::tie(b.second.bytes, a.first) < std::tie(a.second.bytes, b.first);
    });
    std::vector<Line> items;
    for (const auto& [name, portion] : sorted) {
      Line& item = items.emplace_back(shown(name) + " " + short_size(portion.bytes));
      if (portion.sleeping == 0) continue;
      const bool all = portion.sleeping == portion.bytes;
      item += Line(fmt::format(" ({}asleep)", all ? "" : short_size(portion.sleeping) + " "),
                   Style::faint);
    }
    return items;
  }

  [[nodiscard]] std::vector<Line> notes_on(const Process& process) const {
    std::vector<Line> notes = columns_.left_out(process);
    const Figures& figures = process.figures;
    if (figures.pinned > 0) notes.emplace_back("pinned " + short_size(figures.pinned));
    if (figures.given > 0)
      notes.emplace_back(fmt::format("gave {} to neighbours", short_size(figures.given)));
    if (const std::uint64_t times = figures.out_of_memory; times > 0) {
      notes.emplace_back(
          "ran out of memory " + (times == 1 ? "once" : fmt::format("{} times", times)),
          Style::alert);
    }
    if (process.is_recording) notes.emplace_back("recording", Style::other);
    if (const auto seconds = process.age / std::chrono::seconds(1); seconds >= 3)
      notes.emplace_back(fmt::format("figures are {} s old", seconds), Style::alert);
    return notes;
  }

  // On a screen, the program's folder would leave no room for its arguments.
  [[nodiscard]] std::string command_of(const Process& process) const {
    const std::string& command = process.command;
    if (command.empty()) return process.name;
    if (layout_.width == unlimited || !command.starts_with('/')) return command;
    return command.substr(command.rfind('/', command.find(' ')) + 1);
  }

  void add_process(const Process& process) {
    lines_.push_back(columns_.row(process) + shown(command_of(process)));
    if (!layout_.details) return;
    add_details("lines", largest_first(process.lines));
    add_details("tags", largest_first(process.tags));
    add_details("outside", largest_first(process.libraries));
    add_details("also", notes_on(process));
  }

  void add_title(const Device& device) {
    const std::string& name = device.name.empty() ? device.id : device.name;
    std::vector<Line> parts{{name.empty() ? "Unknown device" : shown(name), Style::strong}};
    if (device.total) {
      const std::string total = short_size(*device.total);
      parts.emplace_back(device.used ? short_size(*device.used) + " used of " + total
                                     : total + " in all");
    }
    if (!name.starts_with(device.id)) parts.emplace_back(shown(device.id), Style::faint);
    add_list({}, parts);
  }

  void add_usage(const Device& device) {
    const UsageBar usage(device, layout_.unicode);
    std::vector<Line> parts = usage.legend();
    const std::size_t columns = std::min(longest_bar, layout_.width / 4);
    parts.insert(parts.begin(), Line("[") + usage.bar(columns) + Line("]"));
    add_list({}, parts);
  }

  void add_device(const Device& device) {
    if (!lines_.empty()) lines_.emplace_back();
    add_title(device);
    if (device.total) add_usage(device);
    if (!device.processes.empty()) {
      Line heading = columns_.heading() + Line("COMMAND", Style::heading);
      if (layout_.width != unlimited)
        heading += spaces(minus_or_zero(layout_.width, heading.columns()), Style::heading);
      lines_.push_back(heading);
    }
    for (const Process& process : device.processes) add_process(process);
    if (device.unmatched > 0) {
      add_list(
          spaces(2),
          {{fmt::format("{} is in contexts and other processes.",
                        short_size(device.unaccounted().value_or(0)))},
           {fmt::format("The driver lists {}, by pids that do not match here.", device.unmatched),
            Style::faint}});
    }
  }

  Layout layout_;
  Columns columns_;
  std::vector<Line> lines_;
};

}  // namespace

std::vector<Line> table_of(const Survey& survey, const Layout& layout) {
  if (!survey.devices.empty()) return Table(survey, layout).lines();
  return {{"No process of yours is on snugalloc."},
          {"One shows here from its first allocation under 'snugalloc run'.", Style::faint}};
}

}  // namespace snug::cli::top
