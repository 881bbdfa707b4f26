// Finds the entries of a profile's lists, as the parser goes through the JSON.
#include <cmath>
#include <functional>
#include <iterator>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "trace/formats/mended_name.hpp"
#include "trace/formats/profile.hpp"
#include "trace/formats/profile_entry.hpp"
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
      if (key_ == "name") entry_.set_name(value);
      if (key_ == "cat") entry_.set_category(value);
      if (key_ == "tid") return scalar({.bits = std::hash<std::string>()(value)});
    }
    return scalar({});
  }
  bool key(std::string& key) {
    key_.swap(key);
    if (depth_ == entry_depth_ && key_ == "name" && entry_.is_python_call() &&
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
    if (depth_ + 1 == entry_depth_) entry_.start(input_.offset() - 1);
    if (depth_ == entry_depth_) in_args_ = key_ == "args";
    return descend();
  }
  bool end_object() {
    if (depth_ == entry_depth_) {
      list_ == List::events ? entry_.add_event(profile_, stacks_) : entry_.add_device(profile_);
    }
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

  bool scalar(const ProfileEntry::Scalar& value) {
    const bool of_args = in_args_ && depth_ == entry_depth_ + 1;
    if (of_args || depth_ == entry_depth_) entry_.set(key_, of_args, value);
    return end_token();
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
  bool in_args_ = false;
  ProfileEntry entry_{input_};
};

}  // namespace

Profile parse_profile(Input& input, Stacks& stacks) {
  return ProfileParser(input, stacks).parse();
}

}  // namespace snug
