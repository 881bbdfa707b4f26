#pragma once

#include <chrono>
#include <span>

#include "cli/top/line.hpp"

struct screen;

namespace snug::cli::top {

bool locale_is_unicode();

// The whole screen, through ncurses. The terminal is restored when this goes out of scope, and
// only then does a signal that has arrived end the process.
class Terminal {
 public:
  enum class Event : std::uint8_t {
    timeout,
    quit,
    redraw,
    details,
    up,
    down,
    page_up,
    page_down,
    home,
    end,
  };

  // Whether standard output is a terminal that can move its cursor.
  static bool is_there();

  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  [[nodiscard]] std::size_t width() const;
  [[nodiscard]] std::size_t height() const;
  // What does not fit is cut off.
  void show(std::span<const Line> lines);
  Event next_event(std::chrono::steady_clock::time_point deadline);

 private:
  screen* screen_ = nullptr;
  bool has_keys_;
};

}  // namespace snug::cli::top
