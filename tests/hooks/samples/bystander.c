/* A program without CUDA that prints what the dynamic loader tells it. Its argument is a library.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void report(const char* scope, void* handle, const char* name) {
  const void* found = dlsym(handle, name);
  const char* error = dlerror();
  /* An error starts with the name of the file that asked. */
  if (error != NULL) error = strstr(error, "undefined symbol");
  printf("%s in %s: %s, %s\n", name, scope, found != NULL ? "found" : "missing",
         error != NULL ? error : "no error");
}

int main(int argc, char** argv) {
  void* volatile memory = malloc(123457);
  free(memory);
  printf("at the start: %s\n", dlerror() != NULL ? "an error" : "no error");
  void* library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
  const char* names[] = {"puts",          "make_call",        "cuInit",    "curl_easy_init",
                         "cuMemAlloc_v2", "cuGetProcAddress", "hipMalloc", "only_in_the_wrapper"};
  for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); ++i) {
    report("the default scope", RTLD_DEFAULT, names[i]);
    report("the next libraries", RTLD_NEXT, names[i]);
    report("the program", dlopen(NULL, RTLD_NOW), names[i]);
    report("the library", library, names[i]);
  }
  int (*finds_itself)(void) = NULL;
  *(void**)&finds_itself = dlsym(library, "finds_itself");
  printf("the library finds itself: %d\n", finds_itself());
  return 0;
}
