#include "trace/read.hpp"

#include <algorithm>
#include <array>

#include "trace/formats/formats.hpp"

namespace snug {
namespace {

using namespace std::string_view_literals;

// Files that people may well try, by their first bytes.
void refuse_foreign(Input& input) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> known{{
      {"\xff\xfe", "is UTF-16; save it as UTF-8"},
      {"\xfe\xff", "is UTF-16; save it as UTF-8"},
      {"PK\3\4",
       "is a zip archive, as a spreadsheet or torch.save makes; unpack it, save it as CSV, or "
       "write the snapshot with torch.cuda.memory._dump_snapshot"},
      {"\x1f\x8b", "is gzipped twice; unpack it once"},
      {"\x28\xb5\x2f\xfd", "is packed with zstd; unpack it first"},
      {"\xfd\x37zXZ", "is packed with xz; unpack it first"},
      {"BZh9", "is packed with bzip2; unpack it first"},
      {"SQLite format", "is an SQLite database, not a trace"},
      {"\n\4\x08",
       "is a pprof profile, as jax.profiler.save_device_memory_profile writes, and has no "
       "allocations; record the job with 'snugalloc run --stacks --record FILE' instead"},
      {"\x89PNG", "is a picture, not a trace"},
      {"version https://git-lfs", "is a Git LFS pointer; fetch its content with 'git lfs pull'"},
  }};
  const std::string_view start = input.peek(32);
  if (start.empty()) input.reject_at(0, "the file is empty");
  for (const auto& [magic, complaint] : known) {
    if (start.starts_with(magic)) input.reject_at(0, "the file {}", complaint);
  }
}

using ReadFormat = void (*)(Input&, TraceSet&);

// Passes over a byte order mark.
ReadFormat recognise(Input& input) {
  refuse_foreign(input);
  if (is_recording(input.peek(16))) return read_recording;
  if (is_pickle(input.peek(16))) return read_snapshot;
  if (constexpr auto mark = "\xef\xbb\xbf"sv; input.peek(3).starts_with(mark)) {
    input.skip(mark.size());
  }
  if (is_page(input.peek(kib))) return read_page;
  return is_json(input.peek(4 * kib)) ? read_profile : read_table;
}

}  // namespace

Trace read_trace(Input& input, const std::optional<TraceDevice>& device) {
  TraceSet traces;
  recognise(input)(input, traces);
  return std::move(traces).choose(input.name(), device);
}

}  // namespace snug
