#pragma once

#include <bit>
#include <map>
#include <set>

#include "placement/tuning.hpp"

namespace snug {

// Tells pinned buffers whose size changes from one batch to the next from those whose size repeats.
// A busy device takes no pinned memory back, so the former get segments that the next batch fits.
class SizeClasses {
 public:
  // For each size that the arena grows by. True while the sizes below one power of two have all
  // been different, from the third on.
  bool varies(std::size_t size) {
    Class& seen = classes_[std::bit_ceil(size)];
    seen.settled = seen.settled || seen.sizes.size() == tuning::most_varying_sizes ||
                   !seen.sizes.insert(size).second;
    return !seen.settled && seen.sizes.size() >= tuning::least_varying_sizes;
  }

 private:
  struct Class {
    std::set<std::size_t> sizes;
    bool settled = false;
  };

  std::map<std::size_t, Class> classes_;
};

}  // namespace snug
