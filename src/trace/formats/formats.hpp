// The readers. Each starts at the input's next byte, and reads to its end.
#pragma once

#include <string_view>

#include "trace/input.hpp"
#include "trace/trace_set.hpp"

namespace snug {

// These look at the start of a file.
bool is_recording(std::string_view start);
bool is_pickle(std::string_view start);
bool is_json(std::string_view start);
bool is_page(std::string_view start);

void read_recording(Input& input, TraceSet& traces);
void read_snapshot(Input& input, TraceSet& traces);
// The snapshot in a page of PyTorch's viewer. Any other page is refused.
void read_page(Input& input, TraceSet& traces);
void read_profile(Input& input, TraceSet& traces);
// Whichever of the formats with rows and columns its header names.
void read_table(Input& input, TraceSet& traces);

class Table;
void read_csv_trace(Table& table, TraceSet& traces);
void read_rmm_log(Table& table, TraceSet& traces);
void read_buffer_list(Table& table, TraceSet& traces);

}  // namespace snug
