#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "allocation.hpp"

namespace snug::python {

// A row-major array, in DLPack's codes.
struct Tensor {
  std::shared_ptr<Allocation> memory;
  std::vector<std::int64_t> shape;
  std::pair<std::uint8_t, std::uint8_t> type;    // Code and bits.
  std::pair<std::int32_t, std::int32_t> device;  // Type and index.
  bool copied = false;
};

// The capsule, and then its consumer, shares the memory's ownership.
nanobind::object to_capsule(Tensor tensor, bool versioned);

}  // namespace snug::python
