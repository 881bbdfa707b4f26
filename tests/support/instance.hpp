// An allocator, with all that tests may do to its heaps.
#pragma once

#include "features/copies/pointers.hpp"
#include "features/streams/record_stream.hpp"
#include "heap/walks.hpp"
