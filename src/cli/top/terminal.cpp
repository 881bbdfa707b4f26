#include "cli/top/terminal.hpp"

#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"

// Or else it makes macros of words such as `move` and `erase`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace snug::cli::top {
namespace {

volatile std::sig_atomic_t ending_signal = 0;

// ncurses itself handles those that suspend the process, and resizing.
void catch_ending_signals(bool wanted) {
  const auto note = +[](int number) { ending_signal = number; };
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2}) {
    if (std::signal(number, wanted ? note : SIG_DFL) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

// A container often lacks the description of its user's terminal.
SCREEN* open_screen() {
  for (const char* type : std::array<const char*, 3>{nullptr, "xterm-256color", "vt100"}) {
    if (SCREEN* opened = newterm(type, stdout, stdin)) return opened;
  }
  return nullptr;
}

void define_colours() {
  if (!has_colors() || start_color() != OK || use_default_colors() != OK) return;
  const auto define = [](Style style, short colour) {
    init_pair(static_cast<short>(style), colour, -1);
  };
  define(Style::live, COLOR_GREEN);
  define(Style::cached, COLOR_CYAN);
  define(Style::other, COLOR_YELLOW);
  define(Style::alert, COLOR_RED);
}

int attributes_of(Style style) {
  switch (style) {
    case Style::plain:
      return A_NORMAL;
    case Style::strong:
      return A_BOLD;
    case Style::faint:
      return A_DIM;
    case Style::heading:
      return A_REVERSE;
    default:
      return COLOR_PAIR(static_cast<int>(style));
  }
}

Terminal::Event event_of(int key) {
  using Event = Terminal::Event;
  constexpr std::array<std::pair<int, Event>, 12> bindings{{
      {'q', Event::quit},
      {'Q', Event::quit},
      {'d', Event::details},
      {KEY_UP, Event::up},
      {'k', Event::up},
      {KEY_DOWN, Event::down},
      {'j', Event::down},
      {KEY_PPAGE, Event::page_up},
      {KEY_NPAGE, Event::page_down},
      {' ', Event::page_down},
      {KEY_HOME, Event::home},
      {KEY_END, Event::end},
  }};
  for (const auto& [bound, event] : bindings) {
    if (key == bound) return event;
  }
  return Event::redraw;
}

}  // namespace

bool locale_is_unicode() {
  return nl_langinfo(CODESET) == std::string_view("UTF-8");
}

bool Terminal::is_there() {
  const char* type = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (type == nullptr || type != std::string_view("dumb"));
}

Terminal::Terminal() : has_keys_(isatty(STDIN_FILENO) != 0) {
  // Input from a pipe or a file is somebody else's, and no keys.
  if (!has_keys_ && std::freopen("/dev/null", "r", stdin) == nullptr)
    fail(Cause::unavailable, "cannot open /dev/null");
  catch_ending_signals(true);
  screen_ = open_screen();
  if (screen_ == nullptr) {
    fail(Cause::unavailable,
         "the system has no description of this terminal; 'snugalloc top | cat' needs none");
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  curs_set(0);
  define_colours();
}

Terminal::~Terminal() {
  endwin();
  delscreen(screen_);
  catch_ending_signals(false);
  if (ending_signal != 0) std::raise(ending_signal);
}

// NOLINTBEGIN(readability-*-member-function*): ncurses keeps the state.
std::size_t Terminal::width() const {
  return static_cast<std::size_t>(getmaxx(stdscr));
}

std::size_t Terminal::height() const {
  return static_cast<std::size_t>(getmaxy(stdscr));
}

void Terminal::show(std::span<const Line> lines) {
  werase(stdscr);
  for (std::size_t row = 0; row < std::min(lines.size(), height()); ++row) {
    wmove(stdscr, static_cast<int>(row), 0);
    std::size_t room = width();
    for (const auto& [text, style] : lines[row].runs()) {
      const std::string_view part = first_columns(text, room);
      wattrset(stdscr, attributes_of(style));
      waddnstr(stdscr, part.data(), static_cast<int>(part.size()));
      room -= columns_of(part);
      if (room == 0 || part.size() < text.size()) break;
    }
  }
  wrefresh(stdscr);
}

Terminal::Event Terminal::next_event(std::chrono::steady_clock::time_point deadline) {
  using std::chrono::milliseconds;
  for (;;) {
    if (ending_signal != 0) return Event::quit;
    const int key = wgetch(stdscr);
    if (key == '\f') clearok(curscr, true);  // Ctrl-L, for when another program has written here.
    if (key != ERR) return event_of(key);
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    // In short waits, since a signal may go to a thread of the driver's, or come just before one.
    const milliseconds wait = std::clamp(left, milliseconds(0), milliseconds(200));
    std::array watched{pollfd{has_keys_ ? STDIN_FILENO : -1, POLLIN}, pollfd{STDOUT_FILENO, 0}};
    poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
    if (((watched[0].revents | watched[1].revents) & (POLLHUP | POLLERR)) != 0) return Event::quit;
    if (wait.count() == 0) return Event::timeout;
  }
}
// NOLINTEND(readability-*-member-function*)

}  // namespace snug::cli::top
