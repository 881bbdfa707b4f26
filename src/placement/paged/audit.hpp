#pragma once

#include "placement/paged/aliases.hpp"

namespace snug {

// Walks the structures of the `paged` strategy, and aborts on a mismatch.
Audit audit(const FreeSpace& space, const PageStore& pages, const Aliases& aliases);

}  // namespace snug
