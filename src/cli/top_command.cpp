#include <clocale>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/top/live_view.hpp"
#include "cli/top/outputs.hpp"
#include "cli/top/surveyor.hpp"
#include "cli/top/table.hpp"
#include "cli/top/terminal.hpp"

namespace snug::cli {

int run_top(const TopOptions& options) {
  if (options.json && options.prometheus)
    fail(Cause::invalid_argument, "'top' takes --json or --prometheus, and not both");
  const std::chrono::milliseconds interval = parse_duration(options.interval);
  if (interval < std::chrono::milliseconds(10))
    fail(Cause::invalid_argument, "--interval must be at least 10ms");
  std::setlocale(LC_CTYPE, "");
  if (!options.json && !options.prometheus && top::Terminal::is_there()) {
    top::show_live(interval);
    return exit_done;
  }
  const top::Survey survey = top::Surveyor().take(std::chrono::seconds(1));
  for (const std::string& warning : survey.warnings)
    fmt::print(stderr, "snugalloc: warning: {}\n", warning);
  if (options.json) {
    top::print_as_json(survey);
  } else if (options.prometheus) {
    top::print_as_metrics(survey);
  } else {
    for (const top::Line& line : top::table_of(survey, {.unicode = top::locale_is_unicode()}))
      fmt::print("{}\n", line.text());
  }
  return exit_done;
}

}  // namespace snug::cli
