#pragma once

#include <charconv>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/text.hpp"
#include "trace/formats/word_scan.hpp"
#include "trace/input.hpp"

namespace snug {

// Rows and columns of text, as programs write them and as people save them.
class Table {
 public:
  struct Column {
    std::string_view name;
    std::size_t place = std::string_view::npos;  // If there is no such column.
  };

  explicit Table(Input& input) : input_(input) {}

  // Moves to the next row that is not blank. False at the end.
  bool next_line();
  // Takes that row as the header, with this separator.
  void use_as_header(char separator);
  [[nodiscard]] std::size_t count_columns(std::string_view name) const;
  [[nodiscard]] Column column(std::string_view name) const;

  // Moves on as `next_line` does, and splits the row.
  bool next_row();
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::size_t line_number() const { return line_number_; }

  [[nodiscard]] std::string_view text(const Column& column) const {
    return column.place < fields_.size() ? fields_[column.place] : std::string_view();
  }

  // `word` is in lowercase.
  [[nodiscard]] bool holds(const Column& column, std::string_view word) const {
    const std::string_view found = text(column);
    return found.size() == word.size() && (found == word || equal_ignoring_case(found, word));
  }

  template <typename Integer = std::uint64_t>
  [[nodiscard]] Integer number(const Column& column) const {
    if (const auto value = word_scan::short_number(text(column))) [[likely]] {
      return static_cast<Integer>(*value);
    }
    const std::optional<Integer> value = parse<Integer>(without_zero_fraction(text(column)), 10);
    if (!value) refuse_number(column, std::is_signed_v<Integer>);
    return *value;
  }

  template <typename Integer>
  static std::optional<Integer> parse(std::string_view digits, int base) {
    const char* end = std::to_address(digits.end());
    Integer value = 0;
    const auto [rest, error] = std::from_chars(std::to_address(digits.begin()), end, value, base);
    return error == std::errc() && rest == end ? std::optional(value) : std::nullopt;
  }

  // Fails with the file's name and the number of the line.
  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    input_.reject_formatted("line", line_number_, format, fmt::make_format_args(args...));
  }

 private:
  static std::string_view without_zero_fraction(std::string_view number);
  [[noreturn]] void refuse_number(const Column& column, bool is_signed) const;
  bool next_raw_line();
  void split(bool is_row);
  bool next_plain_row();

  Input& input_;
  std::string_view line_;
  std::size_t line_number_ = 0;
  bool after_return_ = false;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::vector<std::string_view> fields_;
};

}  // namespace snug
