// For programs. The keys and the metrics' names are permanent.
#pragma once

#include "cli/top/survey.hpp"

namespace snug::cli::top {

void print_as_json(const Survey& survey);
// In Prometheus's text format.
void print_as_metrics(const Survey& survey);

}  // namespace snug::cli::top
