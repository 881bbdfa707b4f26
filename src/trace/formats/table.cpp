#include "trace/formats/table.hpp"

#include <algorithm>
#include <utility>

#include "trace/limits.hpp"

namespace snug {
namespace {

bool is_blank(std::string_view line) {
  return std::ranges::all_of(line, [](char c) {
    return c == ' ' || c == '\t' || c == ',' || c == ';' || c == '|' || c == '"';
  });
}

bool is_padding(char c) {
  return c == ' ' || c == '\t';
}

std::string_view without_padding(const char* begin, const char* end) {
  while (begin < end && is_padding(*begin)) ++begin;
  while (begin < end && is_padding(end[-1])) --end;
  return {begin, end};
}

}  // namespace

// pandas writes "1024.0" in a column that has empty cells. "1.000" may be a thousand.
std::string_view Table::without_zero_fraction(std::string_view number) {
  const bool has_one = number.ends_with(".0") || number.ends_with(".00");
  return has_one ? number.substr(0, number.rfind('.')) : number;
}

void Table::refuse_number(const Column& column, bool is_signed) const {
  const bool has_exponent = lowercase(text(column)).find("e+") != std::string::npos;
  reject("{} is {}, not a whole number {}in plain digits, below 2^{}{}", column.name,
         quote(text(column)), is_signed ? "" : "from 0 up, ", is_signed ? 63 : 64,
         has_exponent ? "; a spreadsheet may have rounded it, so save it with all its digits" : "");
}

bool Table::next_raw_line() {
  if (std::exchange(after_return_, false) && input_.peek().starts_with('\n')) input_.skip(1);
  std::string_view rest = input_.peek();
  if (rest.empty()) return false;
  ++line_number_;
  for (std::size_t length = 0;; rest = input_.peek(length + 1)) {
    const bool more = rest.size() > length;
    while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
    if (length > limits::line_bytes) {
      reject("the line is longer than {}; is this a trace?", format_size(limits::line_bytes));
    }
    if (length == rest.size() && more) continue;
    line_ = rest.substr(0, length);
    after_return_ = more && rest[length] == '\r';
    input_.skip(more ? length + 1 : length);
    return true;
  }
}

bool Table::next_line() {
  while (next_raw_line()) {
    if (!is_blank(line_)) return true;
  }
  return false;
}

// A quoted field may hold the separator. No field that is read can hold a quote.
void Table::split(bool is_row) {
  fields_.clear();
  const char* const end = std::to_address(line_.end());
  for (const char* begin = std::to_address(line_.begin());; ++begin) {
    const char* stop = begin;
    while (stop < end && *stop == ' ') ++stop;
    // Two quotes in a row stand for one.
    while (stop < end && *stop == '"') stop = std::min(std::find(stop + 1, end, '"'), end - 1) + 1;
    while (stop < end && *stop != separator_) ++stop;
    std::string_view field = without_padding(begin, stop);
    const bool unclosed = field.starts_with('"') && std::ranges::count(field, '"') == 1;
    if (unclosed && is_row)
      reject("a quote is not closed on this line; take the line break out of that field");
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"') {
      field = without_padding(&field[1], &field.back());
    }
    fields_.push_back(field);
    if (stop == end) return;
    begin = stop;
  }
}

void Table::use_as_header(char separator) {
  separator_ = separator;
  split(false);
  header_.clear();
  for (const std::string_view field : fields_) header_.push_back(lowercase(field));
}

std::size_t Table::count_columns(std::string_view name) const {
  return static_cast<std::size_t>(std::ranges::count(header_, name));
}

Table::Column Table::column(std::string_view name) const {
  const auto found = std::ranges::find(header_, name);
  if (found == header_.end()) return {name};
  return {name, static_cast<std::size_t>(found - header_.begin())};
}

// Takes a row as programs write it, in one pass. For any other it moves nothing, and is false.
bool Table::next_plain_row() {
  static_assert(word_scan::block <= Input::slack);
  std::string_view rest = input_.peek().substr(0, limits::line_bytes);
  const std::size_t start = after_return_ && rest.starts_with('\n') ? 1 : 0;
  rest.remove_prefix(start);
  fields_.clear();
  std::size_t begin = 0;
  for (std::size_t block = 0; block < rest.size(); block += word_scan::block) {
    for (auto marks = word_scan::marks_in_block(&rest[block], separator_); marks != 0;
         marks &= marks - 1) {
      const std::size_t at = block + static_cast<std::size_t>(std::countr_zero(marks));
      if (at >= rest.size()) return false;
      fields_.emplace_back(&rest[begin], at - begin);
      begin = at + 1;
      if (rest[at] == separator_) continue;
      line_ = rest.substr(0, at);
      if ((rest[at] != '\n' && rest[at] != '\r') || is_blank(line_)) return false;
      after_return_ = rest[at] == '\r';
      input_.skip(start + begin);
      ++line_number_;
      return true;
    }
  }
  return false;
}

bool Table::next_row() {
  if (!next_plain_row()) {
    if (!next_line()) return false;
    split(true);
  }
  for (std::size_t i = header_.size(); i < fields_.size(); ++i) {
    if (fields_[i].empty()) continue;
    reject("there are {} fields, but the header has {}", fields_.size(), header_.size());
  }
  return true;
}

}  // namespace snug
