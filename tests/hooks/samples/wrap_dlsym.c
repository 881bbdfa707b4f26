/* A preloaded library that wraps dlsym, as overlays and GPU schedulers do. With WRAP_DIRECTLY set,
 * it calls the C library's, and so passes over any other wrapper. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void* dlsym(void* handle, const char* name) {
  static void* (*next)(void*, const char*);
  if (next == NULL) {
    *(void**)&next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    if (next == NULL) *(void**)&next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (next == NULL) *(void**)&next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    if (next == NULL) abort();
    if (getenv("WRAP_DIRECTLY") == NULL) *(void**)&next = next(RTLD_NEXT, "dlsym");
  }
  return strcmp(name, "only_in_the_wrapper") == 0 ? (void*)&next : next(handle, name);
}
