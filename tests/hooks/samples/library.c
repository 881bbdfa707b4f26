/* A library that calls the driver. The hooks know it only by the name of its file. */
#include <dlfcn.h>
#include <stdint.h>

#pragma GCC visibility push(default)
/* NOLINTBEGIN(misc-use-internal-linkage) */

int make_call(int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t), const uintptr_t* words) {
  return function(words[0], words[1], words[2], words[3]);
}

/* Where it was loaded with RTLD_LOCAL, only a lookup that comes from here finds it. */
int finds_itself(void) {
  return dlsym(RTLD_DEFAULT, "make_call") != 0;
}

/* NOLINTEND(misc-use-internal-linkage) */
#pragma GCC visibility pop
