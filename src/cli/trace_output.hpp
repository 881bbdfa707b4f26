// What `replay`, `fit` and `report` all say about their file.
#pragma once

#include <string>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "trace/trace.hpp"
#include "trace/verdict.hpp"

namespace snug::cli {

// Reads it, with progress and warnings on stderr.
Trace open_trace(const TraceOptions& options);

// Its format, its device, and what was live before it.
void print_source(const Trace& trace);
void add_source(Json& object, const Trace& trace);

void print_paragraph(std::string_view text);
void print_verdict(const Verdict& verdict);
Json to_json(const Verdict& verdict);

// "  (1.006 x live)", or nothing if nothing is live.
std::string times_live(std::size_t bytes, std::size_t live);

// A row of a table of strategies. No size means that no device is large enough.
void print_size_row(const char* name, std::optional<std::size_t> bytes, std::size_t live,
                    const char* meaning);

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace snug::cli
