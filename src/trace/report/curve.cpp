#include "trace/report/curve.hpp"

#include <algorithm>
#include <array>

namespace snug::reporting {

CurveBuilder::CurveBuilder(std::size_t start, std::size_t most_points)
    : start_(start), most_points_(most_points), curve_{.points = {{start, 0}}} {}

void CurveBuilder::add(std::size_t after, std::size_t bytes) {
  curve_.peak = std::max(curve_.peak, bytes);
  if (after <= start_) curve_.points.front().value = bytes;
  if (bytes == curve_.points.back().value) return;
  curve_.points.push_back({after, bytes});
  if (curve_.points.size() >= 2 * most_points_) shrink();
}

Curve CurveBuilder::finish() && {
  shrink();
  return std::move(curve_);
}

// Each stretch is two of the last ones, so what was dropped before would be dropped again.
void CurveBuilder::shrink() {
  if (curve_.stretch > 1) thin();
  while (curve_.points.size() > most_points_ + 1) {
    curve_.stretch *= 2;
    thin();
  }
}

// The first point stays, since it gives the value at the start.
void CurveBuilder::thin() {
  std::vector<Level<std::size_t>>& points = curve_.points;
  std::size_t kept = 1;
  for (std::size_t next = 1; next < points.size();) {
    const std::size_t end = align_down(points[next].after, curve_.stretch) + curve_.stretch;
    std::size_t least = next;
    std::size_t most = next;
    for (; next < points.size() && points[next].after < end; ++next) {
      if (points[next].value < points[least].value) least = next;
      if (points[next].value > points[most].value) most = next;
    }
    std::size_t previous = 0;
    for (const std::size_t i : std::array{std::min(least, most), std::max(least, most), next - 1}) {
      if (i != previous) points[kept++] = points[i];
      previous = i;
    }
  }
  points.resize(kept);
}

}  // namespace snug::reporting
