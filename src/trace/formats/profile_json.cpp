// Picks what a Profile needs out of the JSON, as the parser goes through it.
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <iterator>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "trace/formats/mended_name.hpp"
#include "trace/formats/profile.hpp"
#include "trace/limits.hpp"

namespace snug {
namespace {

// The parser's view of the input. All iterators share one position.
class ByteIterator {
 public:
  // NOLINTBEGIN(readability-identifier-naming)
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;
  // NOLINTEND(readability-identifier-naming)

  struct State {
    // The parser keeps each token, and the blanks before it, until it ends.
    std::size_t token_start = 0;
    bool met_end = false;
  };

  ByteIterator(Input& input, State& state) : input_(&input), state_(&state) {}

  char operator*() const { return input_->peek().front(); }
  ByteIterator& operator++() {
    input_->skip(1);
    if (input_->offset() - state_->token_start > limits::string_bytes) [[unlikely]] {
      input_->reject_at(state_->token_start, "a value passes the limit of {}",
                        format_size(limits::string_bytes));
    }
    return *this;
  }
  bool operator==(const ByteIterator& /*end*/) const {
    return state_->met_end = input_->peek().empty();
  }

 private:
  Input* input_;
  State* state_;
};

struct Scalar {
  std::optional<double> real;
  std::optional<std::uint64_t> bits;  // Of a whole number, in two's complement.
};

// The keys of an event, of its "args", and of an entry of "deviceProperties".
enum Field : std::uint8_t {
  ts_field,
  dur_field,
  tid_field,
  bytes_field,
  addr_field,
  device_type_field,
  device_id_field,
  allocated_field,
  reserved_field,
  order_field,
  id_field,
  capacity_field,
  field_count,
};
constexpr std::array<std::string_view, field_count> field_names{"ts",
                                                                "dur",
                                                                "tid",
                                                                "Bytes",
                                                                "Addr",
                                                                "Device Type",
                                                                "Device Id",
                                                                "Total Allocated",
                                                                "Total Reserved",
                                                                "Ev Idx",
                                                                "id",
                                                                "totalGlobalMem"};

// "model.py(12): forward", or an operator's name.
FrameId frame_named(std::string_view name, Stacks& stacks) {
  const std::size_t close = name.find("): ");
  const std::size_t open = name.substr(0, close).rfind('(');
  if (close != std::string_view::npos && open != std::string_view::npos) {
    std::uint32_t line = 0;
    if (std::from_chars(&name[open + 1], &name[close], line).ptr == &name[close]) {
      return stacks.frame(name.substr(close + 3), name.substr(0, open), line);
    }
  }
  // The address in "<built-in method to of Tensor object at 0x7f00>" differs from call to call.
  const std::size_t address = name.starts_with('<') ? name.rfind(" at 0x") : std::string_view::npos;
  if (address == std::string_view::npos) return stacks.frame(name, "", 0);
  return stacks.frame(std::string(name.substr(0, address)) + ">", "", 0);
}

class ProfileParser {
 public:
  ProfileParser(Input& input, Stacks& stacks) : input_(input), stacks_(stacks) {}

  Profile parse() && {
    const ByteIterator bytes(input_, reading_);
    nlohmann::json::sax_parse(bytes, bytes, this);
    // The parser takes a zero byte for the end.
    if (!input_.peek().empty()) input_.reject_at(input_.offset(), "more follows the JSON");
    if (!has_events_) {
      input_.reject_at(0, "the JSON is no PyTorch profile: it has no list named 'traceEvents'");
    }
    return std::move(profile_);
  }

  // ---- What the parser calls ----

  bool null() { return scalar({}); }
  bool boolean(bool /*value*/) { return scalar({}); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return scalar({}); }
  bool number_integer(std::int64_t value) {
    return scalar({static_cast<double>(value), static_cast<std::uint64_t>(value)});
  }
  bool number_unsigned(std::uint64_t value) { return scalar({static_cast<double>(value), value}); }
  bool number_float(double value, const std::string& /*text*/) {
    constexpr double exact = 0x1p53;
    if (std::abs(value) > exact || value != std::floor(value)) return scalar({value});
    return number_integer(static_cast<std::int64_t>(value));
  }
  bool string(std::string& value) {
    if (depth_ == entry_depth_) {
      if (key_ == "name") name_ = value;
      if (key_ == "cat") category_ = value;
      if (key_ == "tid") return scalar({.bits = std::hash<std::string>()(value)});
    }
    return scalar({});
  }
  bool key(std::string& key) {
    key_.swap(key);
    if (depth_ == entry_depth_ && key_ == "name" && category_ == "python_function" &&
        mend_name(input_.peek_to_change(4 * kib))) {
      ++profile_.mended_names;
    }
    return end_token();
  }

  bool start_array(std::size_t /*count*/) {
    if (depth_ == 0 || (depth_ == 1 && list_ == List::none)) {
      if (depth_ == 0 || key_ == "traceEvents") list_ = List::events;
      if (key_ == "deviceProperties") list_ = List::devices;
      if (list_ != List::none) entry_depth_ = depth_ + 2;
      has_events_ = has_events_ || list_ == List::events;
    }
    return descend();
  }
  bool end_array() {
    if (--depth_ + 2 == entry_depth_) {
      list_ = List::none;
      entry_depth_ = outside;
    }
    return end_token();
  }
  bool start_object(std::size_t /*count*/) {
    if (depth_ + 1 == entry_depth_) {
      entry_start_ = input_.offset() - 1;
      fields_ = {};
      name_.clear();
      category_.clear();
    }
    if (depth_ == entry_depth_) in_args_ = key_ == "args";
    return descend();
  }
  bool end_object() {
    if (depth_ == entry_depth_) list_ == List::events ? end_event() : end_device();
    if (--depth_ == entry_depth_) in_args_ = false;
    return end_token();
  }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& error) {
    if (reading_.met_end && depth_ > 0) {
      input_.reject_at(input_.offset(), "the JSON is cut short here");
    }
    // Such as "[json.exception.parse_error.101] parse error at line 1, column 2: syntax error".
    std::string_view why = error.what();
    why = why.substr(0, why.find("; last read"));
    why = why.substr(why.find("] ") + 2, 200);
    input_.reject_at(input_.offset(), "the JSON is corrupt near {}: {}",
                     quote(std::string_view(token).substr(minus_or_zero(token.size(), 30))), why);
  }

 private:
  enum class List : std::uint8_t { none, events, devices };
  static constexpr std::size_t outside = 2 * limits::nesting;

  bool descend() {
    if (++depth_ > limits::nesting) {
      input_.reject_at(input_.offset(), "the nesting passes the limit of {} levels",
                       limits::nesting);
    }
    return end_token();
  }

  bool end_token() {
    reading_.token_start = input_.offset();
    return true;
  }

  bool scalar(const Scalar& value) {
    const bool of_args = in_args_ && depth_ == entry_depth_ + 1;
    if (of_args || depth_ == entry_depth_) {
      const auto field =
          static_cast<std::size_t>(std::ranges::find(field_names, key_) - field_names.begin());
      const bool belongs_to_args = field >= bytes_field && field <= order_field;
      if (field < field_count && of_args == belongs_to_args) fields_.at(field) = value;
    }
    return end_token();
  }

  [[nodiscard]] std::int64_t whole(Field field, double least, double most) const {
    const Scalar& value = fields_.at(field);
    if (!value.bits || !value.real || *value.real < least || *value.real > most) {
      input_.reject_at(entry_start_, "a {} event has no '{}' that is a whole number in range",
                       name_, field_names.at(field));
    }
    return static_cast<std::int64_t>(*value.bits);
  }

  [[nodiscard]] std::optional<std::size_t> total(Field field) const {
    const Scalar& value = fields_.at(field);
    return value.bits && *value.bits <= max_bytes ? value.bits : std::nullopt;
  }

  void end_event() {
    if (name_ == "[memory]" || name_ == "[OutOfMemory]") {
      add_memory_event();
    } else if (category_ == "python_function" || category_ == "cpu_op" ||
               category_ == "user_annotation") {
      add_call();
    }
  }

  void add_call() {
    const std::optional<double> start = fields_[ts_field].real;
    const std::optional<double> length = fields_[dur_field].real;
    if (!start || !length) return;
    profile_.steps.note_end(name_, *start + *length);
    // Its number would give each step stacks of its own.
    if (StepFinder::is_profiler_step(name_)) return;
    profile_.calls.push_back({*start, *start + *length, fields_[tid_field].bits.value_or(0),
                              frame_named(name_, stacks_)});
  }

  void add_memory_event() {
    constexpr auto most = static_cast<double>(max_bytes);
    constexpr std::int64_t cpu = 0;
    const std::optional<double> time = fields_[ts_field].real;
    if (!time) input_.reject_at(entry_start_, "a {} event has no 'ts' that is a number", name_);
    const bool failed = name_ != "[memory]";
    TraceDevice device{"cpu", 0};
    if (whole(device_type_field, 0, 1000) != cpu) {
      const bool named = fields_[device_id_field].bits.has_value();
      device = {.index = named ? static_cast<int>(whole(device_id_field, -1, 1e6)) : 0};
    }
    profile_.memory.push_back(
        {*time, fields_[order_field].bits.value_or(0), entry_start_,
         fields_[tid_field].bits.value_or(0), device,
         failed ? 0 : static_cast<std::uint64_t>(whole(addr_field, -0x1p63, 0x1p64)),
         whole(bytes_field, failed ? 0 : -most, failed ? 0x1p62 : most), failed,
         total(allocated_field), total(reserved_field)});
  }

  void end_device() {
    const std::size_t capacity = total(capacity_field).value_or(0);
    const std::uint64_t index = fields_[id_field].bits.value_or(limits::devices);
    if (capacity > 0 && index < limits::devices)
      profile_.capacities[static_cast<int>(index)] = capacity;
  }

  Input& input_;
  Stacks& stacks_;
  Profile profile_;
  ByteIterator::State reading_;
  std::size_t depth_ = 0;
  std::string key_;
  bool has_events_ = false;

  List list_ = List::none;
  std::size_t entry_depth_ = outside;  // Inside an object of that list.
  std::size_t entry_start_ = 0;
  bool in_args_ = false;
  std::array<Scalar, field_count> fields_{};
  std::string name_;
  std::string category_;
};

}  // namespace

Profile parse_profile(Input& input, Stacks& stacks) {
  return ProfileParser(input, stacks).parse();
}

}  // namespace snug
