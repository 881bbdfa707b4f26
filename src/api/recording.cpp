// The C API: recording what an allocator is asked.
#include "api/arguments.hpp"

using namespace snug;

snug_status snug_start_recording(snug_allocator* allocator, const char* path) {
  return status_of([&] {
    runtime_of(allocator).start_recording(&required(path, "path"), Runtime::Creation::at_once);
  });
}

snug_status snug_stop_recording(snug_allocator* allocator) {
  return status_of([&] { runtime_of(allocator).stop_recording(); });
}

snug_status snug_mark_step(snug_allocator* allocator) {
  return status_of([&] { runtime_of(allocator).mark_step(); });
}
