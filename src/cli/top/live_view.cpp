#include "cli/top/live_view.hpp"

#include <fmt/format.h>

#include "cli/top/surveyor.hpp"
#include "cli/top/table.hpp"
#include "cli/top/terminal.hpp"

namespace snug::cli::top {
namespace {

// The part of the table that is on the screen, over a line of help.
class View {
 public:
  explicit View(Terminal& terminal) : terminal_(terminal) {}

  void react(Terminal::Event event) {
    using Event = Terminal::Event;
    if (event == Event::details) details_ = !details_;
    if (event == Event::up) first_ = minus_or_zero(first_, 1);
    if (event == Event::down) ++first_;
    if (event == Event::page_up) first_ = minus_or_zero(first_, page());
    if (event == Event::page_down) first_ += page();
    if (event == Event::home) first_ = 0;
    if (event == Event::end) first_ = unlimited;
  }

  void draw(const Survey& survey) {
    std::vector<Line> lines = table_of(survey, {terminal_.width(), locale_is_unicode(), details_});
    for (const std::string& warning : survey.warnings)
      lines.emplace(lines.begin(), in_ascii(warning), Style::alert);
    const std::size_t count = lines.size();
    first_ = std::min(first_, minus_or_zero(count, page()));
    lines.erase(lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(first_));
    lines.resize(page());
    Line help = key("q", "quit") + key("d", details_ ? "hide details" : "show details");
    if (count > page()) {
      help += key("up/down", fmt::format("lines {}-{} of {}", first_ + 1, first_ + page(), count));
    }
    lines.push_back(help);
    terminal_.show(lines);
  }

 private:
  static Line key(const std::string& name, const std::string& meaning) {
    return Line(name, Style::strong) + Line(" " + meaning + "   ", Style::faint);
  }

  [[nodiscard]] std::size_t page() const {
    return std::max<std::size_t>(terminal_.height(), 2) - 1;
  }

  Terminal& terminal_;
  std::size_t first_ = 0;
  bool details_ = true;
};

}  // namespace

void show_live(std::chrono::milliseconds interval) {
  // No key is read during the wait, but a silent process is waited for only once.
  constexpr std::chrono::milliseconds patience(500);
  Surveyor surveyor;
  Terminal terminal;
  View view(terminal);
  for (;;) {
    const auto due = std::chrono::steady_clock::now() + interval;
    const Survey survey = surveyor.take(patience);
    for (auto event = Terminal::Event::redraw; event != Terminal::Event::timeout;
         event = terminal.next_event(due)) {
      if (event == Terminal::Event::quit) return;
      view.react(event);
      view.draw(survey);
    }
  }
}

}  // namespace snug::cli::top
