#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace snug {

// NVIDIA GPUs, in their primary contexts, numbered as the CUDA runtime numbers them.
std::unique_ptr<Backend> open_cuda_backend();

}  // namespace snug
