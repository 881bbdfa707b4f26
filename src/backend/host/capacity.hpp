// How much host memory the process may take.
#pragma once

#include <filesystem>

#include "backend/backend.hpp"

namespace snug::host {

// The least of the machine's memory and the limits of the process's control groups, as told by the
// files under `root`. A machine of unknown size, zero, counts as 10 GiB: a default limit of 8.
std::size_t usable_memory(std::size_t machine, const std::filesystem::path& root);
// What the machine and those groups have left just now, with file caches counted as free.
std::size_t available_memory(const std::filesystem::path& root);

// Counts memory as taken, since the kernel would promise more than it has and kill the process
// later. Fails as out of memory beyond `usable_memory`.
void claim(std::size_t size);
// The same for memory that the program did not ask for. It also leaves some of what is available.
void claim_spare(std::size_t size);
void unclaim(std::size_t size);
MemoryInfo unclaimed();

}  // namespace snug::host
