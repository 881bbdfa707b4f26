// The operating system's memory calls, for the host backend and for pinning.
#pragma once

#include "backend/host/capacity.hpp"

namespace snug::host {

inline constexpr std::size_t huge_page = 2 * mib;

// Inaccessible addresses, aligned to a huge page.
Address reserve(std::size_t size);
void unreserve(Span span);
// Private anonymous memory, so a forked child gets a copy as it does with malloc. The kernel
// supplies it at first touch, in huge pages where it can.
void commit(Span span);
void decommit(Span span);
// Reserves and commits.
Address map(std::size_t size);

// Takes and zeroes the pages now, on several threads if there are many.
void populate(Span span);
// Replaces committed memory with zeroed memory that a forked child shares rather than copies.
void share_with_children(Span span);

// These cover the whole pages within the span. False if the system refuses.
bool wire(Span span);
void unwire(Span span);

}  // namespace snug::host
