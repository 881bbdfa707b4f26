#include "placement/strategy.hpp"

#include "placement/paged/paged.hpp"
#include "placement/plain/buffers.hpp"
#include "placement/plain/segments.hpp"

namespace snug {

std::unique_ptr<Strategy> make_strategy(StrategyName name, const Shared& shared) {
  if (name == StrategyName::segments) return std::make_unique<Segments>(shared);
  if (name == StrategyName::buffers) return std::make_unique<Buffers>(shared);
  return std::make_unique<Paged>(shared);
}

}  // namespace snug
