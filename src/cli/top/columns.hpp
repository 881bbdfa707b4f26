#pragma once

#include "cli/top/line.hpp"
#include "cli/top/survey.hpp"

namespace snug::cli::top {

struct Column;

// The columns of the processes' rows: as many as fit, and the most telling first.
class Columns {
 public:
  Columns(const Survey& survey, std::size_t width, bool unicode);

  // Each ends where the command begins.
  [[nodiscard]] Line heading() const;
  [[nodiscard]] Line row(const Process& process) const;
  // The process's figures that have no column, and are not zero.
  [[nodiscard]] std::vector<Line> left_out(const Process& process) const;

  static constexpr std::size_t pid_columns = 7;

 private:
  std::vector<const Column*> shown_;
  std::size_t sparklines_ = 0;
  bool unicode_;
};

}  // namespace snug::cli::top
