// How neighbours find each other: by the names of their sockets, which the kernel lists, and which
// end with their process. A name shows neither the process nor the device.
#pragma once

#include <string>
#include <vector>

namespace snug::neighbours {

// `identity` is a device's, as in Backend.
std::string new_socket_for(std::string_view identity);
bool is_socket_for(std::string_view socket, std::string_view identity);
// In this user's and this neighbourhood's name. Anybody may have made them.
std::vector<std::string> all_sockets();
std::vector<std::string> sockets_for(std::string_view identity);

}  // namespace snug::neighbours
