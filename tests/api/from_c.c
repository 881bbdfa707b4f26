/* The header, compiled as C. */
#include "snugalloc/snugalloc.h"

/* NOLINTNEXTLINE(misc-use-internal-linkage): a C++ file calls it. */
size_t live_bytes_seen_from_c(size_t size) {
  snug_allocator* allocator = NULL;
  snug_stats stats = {.struct_size = sizeof(snug_stats)};
  void* buffer = NULL;
  const int failed = snug_create("backend:host", &allocator) != SNUG_OK ||
                     snug_malloc(allocator, size, 0, NULL, &buffer) != SNUG_OK ||
                     snug_get_stats(allocator, 0, &stats) != SNUG_OK ||
                     snug_free(allocator, buffer, SNUG_STREAM_ANY) != SNUG_OK;
  return snug_destroy(allocator) != SNUG_OK || failed ? 0 : stats.all.live.current;
}
