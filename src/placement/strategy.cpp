#include "placement/strategy.hpp"

#include "placement/paged/paged.hpp"
#include "placement/plain/buffers.hpp"
#include "placement/plain/segments.hpp"

namespace snug {

std::unique_ptr<Strategy> make_strategy(StrategyName name, const Shared& shared) {
  if (name == StrategyName::segments) return std::make_unique<Segments>(shared);
  // Which cached buffers are idle differs from rank to rank.
  if (name == StrategyName::buffers && shared.usage.pin == Pin::pages) {
    return std::make_unique<Segments>(shared, /*splits=*/false);
  }
  if (name == StrategyName::buffers) return std::make_unique<Buffers>(shared);
  return std::make_unique<Paged>(shared);
}

}  // namespace snug
