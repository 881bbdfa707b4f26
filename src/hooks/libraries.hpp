// The libraries that are loaded, and which of them is calling.
#pragma once

#include <string>
#include <string_view>

namespace snug::hooks {

// The file name of the program or library that made this thread's call, behind any vendor's
// runtime. It takes some microseconds.
std::string calling_library();

// Whether that one hands memory to other processes or to network cards. Such a library must have
// the driver's own memory, and the driver's own answers. Cheap while none is loaded.
bool called_by_transport();
// MPI, UCX or libfabric, which hand on the program's own buffers.
bool any_network_was_loaded();

int count_loaded(std::string_view start_of_name);

}  // namespace snug::hooks
