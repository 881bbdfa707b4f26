// Hints on where managed memory should be. `place` is a device's index, or host_index.
#pragma once

#include "runtime/errand.hpp"

namespace snug {

void prefetch(Runtime& runtime, Span span, int place, const Route& route);
void advise(Runtime& runtime, Span span, Advice advice, int place);

}  // namespace snug
