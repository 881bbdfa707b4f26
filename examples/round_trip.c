/* Sends a text to the device and back. Without a GPU, the device is the host. */
#include <snugalloc/snugalloc.h>
#include <stdio.h>
#include <stdlib.h>

static void check(snug_status status) {
  if (status == SNUG_OK) return;
  fprintf(stderr, "%s\n", snug_last_error());
  exit(1);
}

int main(void) {
  const char sent[] = "there and back";
  const int device = 0;
  snug_stream stream = NULL;

  snug_allocator* allocator = NULL;
  snug_allocator* pinned = NULL;
  check(snug_default_allocator(&allocator));
  check(snug_allocator_of_kind(allocator, SNUG_KIND_PINNED, 0, &pinned));

  void* remote = NULL;
  void* received = NULL;
  check(snug_malloc(allocator, sizeof(sent), device, stream, &remote));
  check(snug_malloc(pinned, sizeof(sent), device, stream, &received));

  check(snug_copy(allocator, remote, sent, sizeof(sent), device, stream, 0));
  check(snug_copy(allocator, received, remote, sizeof(sent), device, stream, SNUG_WAIT));
  puts((const char*)received);

  check(snug_free(allocator, remote, stream));
  check(snug_free(pinned, received, stream));
  return 0;
}
