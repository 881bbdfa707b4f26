#include "features/copies/copies.hpp"

namespace snug {
namespace {

Place locate_managed(Instance& runtime, Span span, const char* action) {
  const Place found = locate_whole(runtime, span, "memory");
  if (found.kind != Kind::managed) {
    fail(Cause::invalid_argument, "cannot {} {}: it is {} memory, not managed", action,
         to_pointer(span.address), found.kind ? name_of(*found.kind) : "ordinary host");
  }
  return found;
}

}  // namespace

void prefetch(Instance& runtime, Span span, int place, const Route& route) {
  const Transfer transfer(runtime, route, "prefetch");
  if (place != host_index) runtime.heaps.check_device(place);
  if (span.size == 0) return;
  transfer.run({locate_managed(runtime, span, "prefetch")},
               [&](Transfers& transfers) { transfers.prefetch(span, place, route.stream); });
}

void advise(Instance& runtime, Span span, Advice advice, int place) {
  if (place != host_index) runtime.heaps.check_device(place);
  if (span.size == 0) return;
  const Place found = locate_managed(runtime, span, "advise on");
  Device& device =
      runtime.heaps.at(place != host_index ? place : std::max(found.device, 0)).device();
  device.transfers().advise(span, advice, place);
}

}  // namespace snug
