#include "heap/strategy.hpp"

#include "heap/paged/paged.hpp"
#include "heap/plain/buffers.hpp"
#include "heap/plain/segments.hpp"

namespace snug {

std::unique_ptr<Strategy> make_strategy(StrategyName name, const Shared& shared) {
  if (name == StrategyName::segments) return std::make_unique<Segments>(shared);
  if (name == StrategyName::buffers) return std::make_unique<Buffers>(shared);
  return std::make_unique<Paged>(shared);
}

}  // namespace snug
