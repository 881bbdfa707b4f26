// The pages that other libraries map for themselves. They are only counted. One is forgotten before
// the driver's call, after which another thread may get its handle or its address.
#include "hooks/calls/calls.hpp"
#include "hooks/spilling/launches.hpp"

namespace snug::hooks {

Result create_page(const Call& call, Word* page, std::size_t size, const Properties* properties,
                   Word flags) {
  if (properties == nullptr || properties->location.type != cuda::location_device) {
    return call.pass_on(page, size, properties, flags);
  }
  const int device = properties->location.id;
  const Result result =
      call.for_size(size).pass_on_with_room(device, page, size, properties, flags);
  if (result == success) call.count_outside(OutsideMemory::Piece::page, *page, device, size);
  return result;
}

Result retain_page(const Call& call, Word* page, Address address) {
  const StillPages still;
  still.expose(address);
  const Result result = call.pass_on(page, address);
  if (result == success) call.view.outside.retain_page(*page);
  return result;
}

Result get_range_handle(const Call& call, Word handle, Address address, std::size_t size, Word type,
                        Word flags) {
  const StillPages still;
  still.expose(address, size);
  return call.pass_on(handle, address, size, type, flags);
}

Result bind_to_multicast(const Call& call, Word group, Word offset, Address address,
                         std::size_t size, Word flags) {
  const StillPages still;
  still.expose(address, size);
  return call.pass_on(group, offset, address, size, flags);
}

Result release_page(const Call& call, Word page) {
  call.view.outside.release(OutsideMemory::Piece::page, page);
  return call.pass_on(page);
}

Result map_page(const Call& call, Address address, std::size_t size, std::size_t offset, Word page,
                Word flags) {
  const Result result = call.pass_on_with_room(no_device, address, size, offset, page, flags);
  if (result == success) report_on_failure([&] { call.view.outside.note_mapping(address, page); });
  return result;
}

Result unmap_pages(const Call& call, Address address, std::size_t size) {
  call.view.outside.end_mappings({address, size});
  return call.pass_on(address, size);
}

}  // namespace snug::hooks
