#pragma once

#include <string>
#include <string_view>

#include "trace/report/report.hpp"

namespace snug::reporting {

// One HTML file that needs no other, of under 10 MB whatever the trace. `name` is its title.
std::string render_page(const Trace& trace, const Report& report, std::string_view name);

// The files of page/ as one, with a mark where the data goes. The build makes it.
std::string_view page_template();

}  // namespace snug::reporting
