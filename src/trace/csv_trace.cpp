// The reader of the CSV trace format, which docs/command.md describes.
#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <unordered_map>

#include "base/text.hpp"
#include "trace/line_reader.hpp"
#include "trace/trace.hpp"

namespace snug {
namespace {

enum Column : std::uint8_t { action_column, id_column, size_column, stream_column };
constexpr std::array<std::string_view, 4> column_names{"action", "id", "size", "stream"};

class CsvReader {
 public:
  explicit CsvReader(const std::string& path) : lines_(path) {}

  Trace read() && {
    read_header();
    while (const auto line = next_row()) {
      split(*line);
      read_row();
    }
    return std::move(trace_);
  }

 private:
  struct Live {
    std::uint32_t slot = 0;
    std::size_t size = 0;
  };

  std::optional<std::string_view> next_row() {
    while (const auto line = lines_.next()) {
      if (line->find_first_not_of(" \t,;\"") != std::string_view::npos) return line;
    }
    return {};
  }

  void split(std::string_view line) {
    fields_.clear();
    for (std::size_t begin = 0; begin <= line.size();) {
      const std::size_t end = std::min(line.find(separator_, begin), line.size());
      std::string_view field = trimmed(line.substr(begin, end - begin));
      if (field.size() >= 2 && field.starts_with('"') && field.ends_with('"')) {
        field = trimmed(field.substr(1, field.size() - 2));
      }
      fields_.push_back(field);
      begin = end + 1;
    }
  }

  void read_header() {
    const auto line = next_row();
    if (!line) lines_.reject("the file is empty; a trace starts with 'action,id,size,stream'");
    const std::size_t first = line->find_first_of(",;\t");
    separator_ = first == std::string_view::npos ? ',' : (*line)[first];
    split(*line);
    width_ = fields_.size();
    for (std::size_t column = 0; column < column_names.size(); ++column) {
      const auto named = [&](auto field) {
        return equal_ignoring_case(field, column_names.at(column));
      };
      if (std::ranges::count_if(fields_, named) != 1) {
        lines_.reject("the header needs one '{}' column, as in 'action,id,size,stream', but is {}",
                      column_names.at(column), quote(*line));
      }
      places_.at(column) =
          static_cast<std::size_t>(std::ranges::find_if(fields_, named) - fields_.begin());
    }
  }

  [[nodiscard]] std::string_view field(Column column) const {
    return places_.at(column) < fields_.size() ? fields_[places_.at(column)] : "";
  }

  [[nodiscard]] std::uint64_t number(Column column) const {
    const std::string_view text = field(column);
    const char* end = std::to_address(text.end());
    std::uint64_t value = 0;
    const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, value);
    if (error != std::errc() || rest != end) {
      lines_.reject("{} is {}, not a whole number from 0 to 2^64 - 1", column_names.at(column),
                    quote(text));
    }
    return value;
  }

  void read_row() {
    const auto filled = [](std::string_view each) { return !each.empty(); };
    if (fields_.size() > width_ &&
        std::any_of(fields_.begin() + static_cast<std::ptrdiff_t>(width_), fields_.end(), filled)) {
      lines_.reject("there are {} fields, but the header has {}", fields_.size(), width_);
    }
    const std::string_view action = field(action_column);
    if (equal_ignoring_case(action, "alloc")) {
      read_alloc();
    } else if (equal_ignoring_case(action, "free")) {
      read_free();
    } else if (equal_ignoring_case(action, "step")) {
      trace_.events.push_back({.action = Action::step});
    } else {
      lines_.reject("action is {}, not alloc, free or step", quote(action));
    }
  }

  void read_alloc() {
    const std::uint64_t id = number(id_column);
    if (vacant_.empty()) vacant_.push_back(static_cast<std::uint32_t>(trace_.slots++));
    const Live buffer{vacant_.back(), number(size_column)};
    vacant_.pop_back();
    if (!live_.emplace(id, buffer).second) lines_.reject("id {} is allocated while still live", id);
    trace_.events.push_back({buffer.size, buffer.slot, stream(), Action::allocate});
  }

  void read_free() {
    const std::uint64_t id = number(id_column);
    const auto found = live_.find(id);
    if (found == live_.end()) lines_.reject("id {} is freed but is not live", id);
    const Live buffer = found->second;
    if (!field(size_column).empty() && number(size_column) != buffer.size) {
      lines_.reject("id {} is freed with size {}, but was allocated with {}", id,
                    field(size_column), buffer.size);
    }
    live_.erase(found);
    vacant_.push_back(buffer.slot);
    trace_.events.push_back({buffer.size, buffer.slot, stream(), Action::free});
  }

  std::uint16_t stream() {
    constexpr std::size_t most = std::numeric_limits<std::uint16_t>::max();
    const auto entry = streams_.try_emplace(number(stream_column), streams_.size()).first;
    if (streams_.size() > most) lines_.reject("a trace may have at most {} streams", most);
    trace_.streams = streams_.size();
    return static_cast<std::uint16_t>(entry->second);
  }

  LineReader lines_;
  char separator_ = ',';
  std::size_t width_ = 0;
  std::array<std::size_t, column_names.size()> places_{};
  std::vector<std::string_view> fields_;
  std::unordered_map<std::uint64_t, Live> live_;
  std::vector<std::uint32_t> vacant_;
  std::unordered_map<std::uint64_t, std::size_t> streams_{{0, 0}};
  Trace trace_;
};

}  // namespace

Trace read_trace(const std::string& path) {
  return CsvReader(path).read();
}

}  // namespace snug
