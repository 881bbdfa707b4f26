// Backends that need their vendor's SDK are modules, so that the library itself does not.
#pragma once

#include <memory>
#include <string_view>

#include "backend/backend.hpp"

namespace snug {

// A module exports one of these, named snug_module.
struct Module {
  // Backends are C++ classes, so a module works only with the build it came from.
  const char* build = SNUG_BUILD_ID;
  // With `gpu_only`, a backend that could run on the processor is unavailable instead.
  std::unique_ptr<Backend> (*open)(bool gpu_only) = nullptr;
};

// Loads snugalloc/NAME.so from beside the library, for good.
const Module& load_module(std::string_view name);

}  // namespace snug
