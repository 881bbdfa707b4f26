#pragma once

#include <memory>
#include <string_view>

#include "backend/backend.hpp"

namespace snug {

// In the order in which "auto" tries them.
std::vector<std::string_view> backend_names();

// Fails for what is neither "auto" nor a backend's name. Opens nothing.
void check_backend_name(std::string_view name);

// "auto" is the first backend that has a GPU, else the host. A driver that is installed but broken
// is an error, not a reason to fall back to the host.
std::unique_ptr<Backend> open_backend(std::string_view name);

[[noreturn]] void fail_in_forked_child(std::string_view backend);

}  // namespace snug
