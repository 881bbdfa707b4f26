/* A preloaded library that wraps malloc, as profilers do. */
#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

static const size_t noted_size = 123457;

/* NOLINTNEXTLINE(misc-use-internal-linkage) */
__attribute__((visibility("default"))) void* malloc(size_t size) {
  static void* (*next)(size_t);
  if (next == NULL) *(void**)&next = dlsym(RTLD_NEXT, "malloc");
  if (next == malloc) _exit(1);
  if (size == noted_size && write(STDOUT_FILENO, "malloc is wrapped\n", 18) < 0) _exit(1);
  return next(size);
}
