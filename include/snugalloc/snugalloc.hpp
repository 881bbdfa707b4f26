// The C API with ownership and exceptions. snugalloc.h documents each call.
#pragma once

#include <cstdint>

#include "snugalloc/allocator.hpp"
#include "snugalloc/buffer.hpp"
#include "snugalloc/scopes.hpp"
