#pragma once

#include <cstddef>
#include <vector>

#include "trace/trace.hpp"

namespace snug::reporting {

// Bytes over the events of a trace, in a bounded number of points.
struct Curve {
  std::vector<Level<std::size_t>> points;
  // 1 if every change is there. Else each stretch of this many events has its least, its greatest
  // and its last value.
  std::size_t stretch = 1;
  std::size_t peak = 0;
};

class CurveBuilder {
 public:
  // The curve begins when `start` events have been played. `most_points` is 3 or more.
  CurveBuilder(std::size_t start, std::size_t most_points);

  // In the order of the events.
  void add(std::size_t after, std::size_t bytes);
  Curve finish() &&;

 private:
  void shrink();
  void thin();

  std::size_t start_;
  std::size_t most_points_;
  Curve curve_;
};

}  // namespace snug::reporting
