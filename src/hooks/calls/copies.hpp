// Any copy reaches the driver's plain memory on two devices. Only a peer copy reaches mapped pages
// that are not open to the other device.
#pragma once

#include <optional>

#include "hooks/table.hpp"

namespace snug::hooks {

// Set once a plain buffer has been served on a machine with several devices.
inline std::atomic<bool> copies_may_need_peers = false;

// The peer copy that can stand in for an entry point, if any.
constexpr std::optional<Entry> peer_copy_for(Entry entry) {
  switch (entry) {
    case Entry::cuMemcpy:
    case Entry::cuMemcpyDtoD_v2:
      return Entry::cuMemcpyPeer;
    case Entry::cuMemcpy_ptds:
    case Entry::cuMemcpyDtoD_v2_ptds:
      return Entry::cuMemcpyPeer_ptds;
    case Entry::cuMemcpyAsync:
    case Entry::cuMemcpyDtoDAsync_v2:
      return Entry::cuMemcpyPeerAsync;
    case Entry::cuMemcpyAsync_ptsz:
    case Entry::cuMemcpyDtoDAsync_v2_ptsz:
      return Entry::cuMemcpyPeerAsync_ptsz;
    default:
      return {};
  }
}

// Empty if the program's own call will do. The last two words are ignored.
std::optional<Result> copy_between_devices(Entry peer_copy, Word to, Word from, Word size,
                                           Word stream, Word e, Word f) noexcept;

}  // namespace snug::hooks
