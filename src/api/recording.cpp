// The C API: recording what an allocator is asked.
#include "api/arguments.hpp"

using namespace snug;

snug_status snug_start_recording(snug_allocator* allocator, const char* path) {
  return status_of([&] {
    runtime_of(allocator).recording.start(&required(path, "path"),
                                          recording::Recording::Creation::at_once);
  });
}

snug_status snug_stop_recording(snug_allocator* allocator) {
  return status_of([&] { runtime_of(allocator).recording.finish(); });
}

snug_status snug_mark_step(snug_allocator* allocator) {
  return status_of([&] { runtime_of(allocator).recording.mark_step(); });
}
