// The C API: copies, fills and hints.
#include "api/arguments.hpp"
#include "features/copies/copies.hpp"

using namespace snug;

namespace {

static_assert(SNUG_HOST == host_index);
static_assert(SNUG_ADVICE_UNSET_ACCESSED_BY == static_cast<int>(Advice::unset_accessed_by));

Route route_of(int device, snug_stream stream, unsigned flags) {
  check_flags(flags, SNUG_WAIT, "work on a stream");
  return {device, stream, flags != 0};
}

Layout layout_of(const void* pointer, const snug_layout& given) {
  return {to_address(pointer), given.size, given.pitch, given.rows, given.x, given.y, given.z};
}

}  // namespace

snug_status snug_copy(snug_allocator* allocator, void* to, const void* from, size_t size,
                      int device, snug_stream stream, unsigned flags) {
  return status_of([&] {
    copy_bytes(runtime_of(allocator), to_address(to), to_address(from), size,
               route_of(device, stream, flags));
  });
}

snug_status snug_fill(snug_allocator* allocator, void* to, size_t size, const void* pattern,
                      size_t pattern_size, int device, snug_stream stream, unsigned flags) {
  return status_of([&] {
    const std::byte& first = required(static_cast<const std::byte*>(pattern), "pattern");
    fill_pattern(runtime_of(allocator), {to_address(to), size}, {&first, pattern_size},
                 route_of(device, stream, flags));
  });
}

snug_status snug_copy_3d(snug_allocator* allocator, void* to, const void* from, const snug_box* box,
                         int device, snug_stream stream, unsigned flags) {
  return status_of([&] {
    const snug_box given = sized_box.read(required(box, "box"));
    copy_shape(runtime_of(allocator), layout_of(to, given.to), layout_of(from, given.from),
               {given.width, given.height, given.depth}, route_of(device, stream, flags));
  });
}

snug_status snug_prefetch(snug_allocator* allocator, const void* pointer, size_t size, int place,
                          int device, snug_stream stream, unsigned flags) {
  return status_of([&] {
    prefetch(runtime_of(allocator), {to_address(pointer), size}, place,
             route_of(device, stream, flags));
  });
}

snug_status snug_advise(snug_allocator* allocator, const void* pointer, size_t size,
                        snug_advice advice, int place) {
  return status_of([&] {
    if (static_cast<unsigned>(advice) > SNUG_ADVICE_UNSET_ACCESSED_BY) {
      fail(Cause::invalid_argument, "there is no advice {}", static_cast<int>(advice));
    }
    advise(runtime_of(allocator), {to_address(pointer), size}, static_cast<Advice>(advice), place);
  });
}
