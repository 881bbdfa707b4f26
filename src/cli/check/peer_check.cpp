#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"
#include "features/copies/pointers.hpp"

namespace snug::cli::check {

// Access has to be given to each mapping: those there are, those that come later, and aliases.
std::string check_peer_access(Bench& bench, int index, int peer, StrategyName strategy) {
  Bench::Station& user = bench.station(index);
  if (!user.device.can_access(peer))
    throw Stop(Outcome::skipped, "the driver offers none, so copies go through the host");
  TestHeap owner(bench, peer, small_heap(strategy));
  std::vector<Filled> buffers{owner.allocate(300 * kib)};
  if (!enable_peer_access(owner.allocator, index, peer))
    throw Stop(Outcome::skipped, "the device has as many peers as it can have");
  const bool lends = strategy == StrategyName::paged && owner.heap.memory().traits().can_alias;
  buffers.push_back(lends ? borrow_holes(owner).buffer : owner.allocate(3 * mib));

  for (Filled& buffer : buffers) {
    owner.verify(buffer, "written to new memory");
    user.words->verify(buffer, buffer.pattern, "read from the peer");
    buffer.pattern = Pattern::fresh();
    user.words->write(buffer, buffer.pattern, nullptr);
    user.device.streams().synchronize(nullptr);
    owner.verify(buffer, "written to the peer");
  }
  return "the first device read and wrote the second's memory";
}

}  // namespace snug::cli::check
