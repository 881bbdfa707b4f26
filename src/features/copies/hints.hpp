// Hints on where managed memory should be. `place` is a device's index, or host_index.
#pragma once

#include "features/copies/transfer.hpp"

namespace snug {

void prefetch(Instance& runtime, Span span, int place, const Route& route);
void advise(Instance& runtime, Span span, Advice advice, int place);

}  // namespace snug
