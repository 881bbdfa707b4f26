#pragma once

#include "backend/backend.hpp"
#include "base/error.hpp"
#include "base/settings.hpp"

namespace snug {

struct StrategyChoice {
  StrategyName name = StrategyName::paged;
  const char* reason = "";
};

// `paged` is asked for with device memory in mind, so the kinds that lack it fall back.
inline StrategyChoice choose_strategy(StrategyName wanted, Kind kind, const MemoryTraits& traits) {
  const bool has_pages = traits.granularity != 0;
  if (wanted == StrategyName::paged && !has_pages && kind == Kind::device) {
    fail(Cause::unsupported, "cannot use the paged strategy: {}; choose auto, segments or buffers",
         traits.caveat);
  }
  if (wanted != StrategyName::automatic && (wanted != StrategyName::paged || has_pages)) {
    return {wanted, "chosen by the strategy setting"};
  }
  if (traits.caveat == nullptr) return {StrategyName::paged, "virtual memory is available"};
  return {kind == Kind::managed ? StrategyName::buffers : StrategyName::segments, traits.caveat};
}

}  // namespace snug
