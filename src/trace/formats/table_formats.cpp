// Tells the formats with rows and columns apart, by their headers.
#include <algorithm>
#include <array>
#include <optional>

#include "trace/formats/formats.hpp"
#include "trace/formats/table.hpp"

namespace snug {
namespace {

struct TableFormat {
  std::string_view header;
  std::array<std::string_view, 4> columns;  // Those that must be there.
  void (*read)(Table&, TraceSet&);
  // A column that it can do without, but which shows that a faulty header was meant for it.
  std::optional<std::string_view> telling;
};

constexpr std::array table_formats{
    TableFormat{"action,id,size,stream", {"action", "id", "size", "stream"}, read_csv_trace},
    TableFormat{"Thread,Time,Action,Pointer,Size,Stream",
                {"action", "pointer", "size", "stream"},
                read_rmm_log,
                "thread"},
    TableFormat{"id,lower,upper,size", {"id", "lower", "upper", "size"}, read_buffer_list},
};

// The line that came nearest to being a header.
struct NearMiss {
  std::size_t columns = 0;
  std::size_t line = 1;
  std::string complaint;
};

const TableFormat* match_header(Table& table, NearMiss& nearest) {
  for (const char separator : {',', ';', '\t', '|'}) {
    table.use_as_header(separator);
    for (const TableFormat& format : table_formats) {
      const auto present = [&](std::string_view name) { return table.count_columns(name) == 1; };
      const auto found = static_cast<std::size_t>(std::ranges::count_if(format.columns, present));
      if (found == format.columns.size()) return &format;
      const std::size_t score = found + (format.telling && present(*format.telling) ? 1 : 0);
      if (score < 2 || score <= nearest.columns) continue;
      nearest = {score, table.line_number(),
                 fmt::format("the header needs one '{}' column, as in '{}', but is {}",
                             *std::ranges::find_if_not(format.columns, present), format.header,
                             quote(table.line()))};
    }
  }
  return nullptr;
}

}  // namespace

void read_table(Input& input, TraceSet& traces) {
  constexpr int most_title_lines = 20;
  Table table(input);
  NearMiss nearest{.complaint = "the file is empty"};
  for (int i = 0; i <= most_title_lines && table.next_line(); ++i) {
    if (i == 0) {
      nearest = {0, table.line_number(),
                 fmt::format("this is no snapshot, profile or recording, and has no header such as "
                             "'{}', '{}' or '{}'; it starts with {}",
                             table_formats[0].header, table_formats[1].header,
                             table_formats[2].header, quote(table.line()))};
    }
    if (const TableFormat* format = match_header(table, nearest)) {
      format->read(table, traces);
      return;
    }
  }
  input.reject_formatted("line", nearest.line, "{}", fmt::make_format_args(nearest.complaint));
}

}  // namespace snug
