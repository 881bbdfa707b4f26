#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace snug {

// The machine's own memory as one device whose work is always finished.
std::unique_ptr<Backend> open_host_backend();

}  // namespace snug
