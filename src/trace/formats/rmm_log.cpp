// The log of RMM's logging resource adaptor, `Thread,Time,Action,Pointer,Size,Stream`.
#include <functional>
#include <utility>

#include "trace/formats/formats.hpp"
#include "trace/formats/table.hpp"

namespace snug {
namespace {

class RmmLog {
 public:
  RmmLog(Table& table, TraceBuilder& builder) : table_(table), builder_(builder) {}

  void read_row() {
    const bool allocates = table_.holds(action_, "allocate");
    const bool frees = table_.holds(action_, "free");
    if (!allocates && !frees && !table_.holds(action_, "allocate failure")) {
      table_.reject("action is {}, not allocate, free or allocate failure",
                    quote(table_.text(action_)));
    }
    const TraceBuilder::Buffer buffer{table_.number(size_), stream()};
    note_time();
    if (!allocates && !frees) {
      builder_.fail(buffer, {});
      return;
    }
    const std::uint64_t pointer = hexadecimal(pointer_);
    if (pointer == 0 && buffer.size > 0 && allocates) {
      table_.reject("{} bytes are allocated at the null pointer", buffer.size);
    }
    if (allocates) builder_.allocate_at(pointer, buffer);
    // Any number of empty buffers may be live, all of them null.
    if (pointer == 0 ? allocates : frees) builder_.free_at(pointer, buffer);
  }

 private:
  [[nodiscard]] std::uint64_t hexadecimal(const Table::Column& column) const {
    std::string_view text = table_.text(column);
    if (equal_ignoring_case(text, "(nil)")) return 0;
    if (equal_ignoring_case(text.substr(0, 2), "0x")) text.remove_prefix(2);
    const auto value = Table::parse<std::uint64_t>(text, 16);
    if (!value) {
      table_.reject("{} is {}, not a hexadecimal number such as 0x7f00", column.name,
                    quote(table_.text(column)));
    }
    return *value;
  }

  [[nodiscard]] std::uint64_t stream() const {
    constexpr std::uint64_t legacy = 1;
    constexpr std::uint64_t per_thread = 2;
    const std::uint64_t handle = hexadecimal(stream_);
    // Odd, so that it is no real handle.
    if (handle == per_thread) return std::hash<std::string_view>()(table_.text(thread_)) | 1;
    return handle == legacy ? 0 : handle;
  }

  // "15:04:05.123456". The time only labels the report's axis, so a spreadsheet may spoil it.
  void note_time() {
    const std::string_view text = table_.text(time_);
    if (text.size() != 15) return;
    const auto part = [&](std::size_t at, std::size_t length) {
      return Table::parse<unsigned>(text.substr(at, length), 10);
    };
    const auto hours = part(0, 2);
    const auto minutes = part(3, 2);
    const auto seconds = part(6, 2);
    const auto micros = part(9, 6);
    if (!hours || !minutes || !seconds || !micros) return;
    constexpr double day = 86400;
    const double time = (*hours * 3600.0) + (*minutes * 60.0) + *seconds + (*micros / 1e6);
    if (time < std::exchange(last_time_, time) - (day / 2)) midnight_ += day;
    builder_.set_time(midnight_ + time);
  }

  Table& table_;
  TraceBuilder& builder_;
  const Table::Column thread_ = table_.column("thread");
  const Table::Column time_ = table_.column("time");
  const Table::Column action_ = table_.column("action");
  const Table::Column pointer_ = table_.column("pointer");
  const Table::Column size_ = table_.column("size");
  const Table::Column stream_ = table_.column("stream");
  double last_time_ = 0;
  double midnight_ = 0;
};

}  // namespace

void read_rmm_log(Table& table, TraceSet& traces) {
  traces.set_format("rmm_log", "RMM log");
  RmmLog log(table, traces.device());
  while (table.next_row()) log.read_row();
}

}  // namespace snug
