// What each fuzzer does with its bytes.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.hpp"
#include "features/recording/format.hpp"
#include "trace/player.hpp"
#include "trace/read.hpp"
#include "trace/replay.hpp"
#include "trace/report/page.hpp"

namespace snug::fuzz {

// The fuzzer need not find these again for each input. `any` has to.
inline std::string start_for(std::string_view reader) {
  if (reader == "snapshot") return "\x80\x04";
  if (reader == "csv_trace") return "action,id,size,stream\n";
  if (reader == "rmm_log") return "Thread,Time,Action,Pointer,Size,Stream\n";
  if (reader == "buffer_list") return "id,lower,upper,size,gaps\n";
  return "";
}

// A fuzzer cannot guess checksums, and would never get past them. `any` leaves them as they are.
inline std::string with_checksums(std::string bytes) {
  using namespace recording;
  for (std::size_t at = file_header_size; at + chunk_header_size <= bytes.size();) {
    char* chunk = &bytes[at];
    const std::size_t size = load_word(chunk);
    const std::size_t offset = std::exchange(at, at + chunk_header_size + size);
    if (at <= bytes.size()) {
      seal_chunk(chunk, size, offset);
    } else {
      store_word(chunk + 8, header_check(chunk, offset));
    }
  }
  return bytes;
}

inline Trace read_bytes(std::string bytes) {
  Input input(fmemopen(bytes.data(), bytes.size(), "rb"), "input");
  return read_trace(input);
}

inline void check_events(const Trace& trace) {
  std::vector<bool> live(trace.slots);
  auto launch = trace.launches.begin();
  auto slot = trace.launched_slots.begin();
  const auto check_launches = [&](std::size_t played) {
    for (; launch != trace.launches.end() && launch->after == played; ++launch) {
      for (std::size_t i = 0; i < launch->buffers; ++i) SNUG_CHECK(live.at(*slot++));
    }
  };
  for (std::size_t played = 0; const TraceEvent& event : trace.events) {
    check_launches(played++);
    SNUG_CHECK(event.site < trace.sites.size() && event.stream < trace.streams);
    if (event.action == Action::use) SNUG_CHECK(live.at(event.slot));
    if (!event.adds_buffer() && event.action != Action::free) continue;
    SNUG_CHECK(live.at(event.slot) != event.adds_buffer());
    live[event.slot] = event.adds_buffer();
  }
  check_launches(trace.events.size());
  SNUG_CHECK(launch == trace.launches.end() && slot == trace.launched_slots.end());
  for (const Site& site : trace.sites) {
    SNUG_CHECK(site.stack < trace.stacks.size() && site.pool < trace.pools.size());
  }
}

// Bytes are either refused, or give a sound trace that replays to the peak that it states.
// `any` goes on to the report.
inline void read_and_check(std::string_view reader, std::string_view bytes) {
  Trace trace;
  try {
    trace = read_bytes(reader == "recording" ? with_checksums(std::string(bytes))
                                             : start_for(reader).append(bytes));
  } catch (const Failure& failure) {
    SNUG_CHECK(failure.cause() == Cause::invalid_argument);
    return;
  }
  check_events(trace);
  // A larger device would have the time go into making pages.
  const Replay result = replay(trace, *simulate({}, 256 * mib));
  SNUG_CHECK(result.out_of_memory ||
             (result.peaks.live == trace.peak_live && result.allocations == trace.allocations));
  const auto is_large = [](const FailedRequest& each) { return each.request.size > gib; };
  if (reader != "any" || result.out_of_memory || std::ranges::any_of(trace.failures, is_large))
    return;
  const reporting::Report report = reporting::analyse(trace, {}, 0);
  SNUG_CHECK(report.at_peak.total.bytes == trace.peak_live);
  SNUG_CHECK(!reporting::render_page(trace, report, "input").empty());
}

}  // namespace snug::fuzz
