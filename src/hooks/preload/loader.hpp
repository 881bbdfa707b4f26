// What the hook library asks of the dynamic loader. Nothing here takes a lock of its own, since a
// call may come from a library's constructor, under the loader's. Threads that meet do the same
// work twice.
#pragma once

#include "hooks/table.hpp"

namespace snug::hooks {

using Dlsym = void* (*)(void* handle, const char* name);

// That of the next preloaded library, or else the C library's.
Dlsym next_dlsym();
// The vendor's library, if the program has loaded it. It then stays loaded.
void* loaded_driver(Api api);
// The function that a call by linking would have reached without the hooks. Null if there is none.
void* linked_function(Entry entry, const void* caller);

// Whether every `dlsym` comes here, and libsnugalloc has its hooks ready. If not, this says why on
// stderr, once, and all calls go straight to the driver.
bool hooks_are_ready();

// `dlsym` answers this name with the table.
inline constexpr const char* probe_name = "cuSnugallocProbe";

}  // namespace snug::hooks
