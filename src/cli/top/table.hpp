#pragma once

#include "cli/top/line.hpp"
#include "cli/top/survey.hpp"

namespace snug::cli::top {

struct Layout {
  std::size_t width = unlimited;  // A line may still be longer, and can then be cut.
  bool unicode = false;
  bool details = true;  // The lines under each process.
};

// The survey for people, without its warnings.
std::vector<Line> table_of(const Survey& survey, const Layout& layout);

}  // namespace snug::cli::top
