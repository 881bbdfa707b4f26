// Where recordings go. A pattern is a path with %p for the process id, %c for a comma, which a
// setting cannot hold, and %% for a percent sign.
#pragma once

#include <string>
#include <string_view>

namespace snug::recording {

// The same pattern, safe from a change of directory and fit for a setting.
std::string absolute_pattern(std::string_view pattern);

// For this process.
std::string path_of(std::string_view pattern);

// The nth choice when `path` is taken: "job.snug" gives "job.4242.snug", then "job.4242-2.snug".
std::string path_beside(const std::string& path, int nth);

// Fails unless a recording could be written there, without harm to a file of another sort.
// Changes nothing.
void check_path(const std::string& path);

[[noreturn]] void refuse_path(const std::string& path, int error);

}  // namespace snug::recording
