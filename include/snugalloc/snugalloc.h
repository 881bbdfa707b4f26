/* snugalloc's C API. Every function may be called from any thread, but not from a stream callback.
 * See docs/api.md for the rules of stream order. */
#ifndef SNUGALLOC_SNUGALLOC_H
#define SNUGALLOC_SNUGALLOC_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#define SNUG_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* A failed call changes no live buffer, and the next call works. Later releases may add values. */
typedef enum snug_status {
  SNUG_OK = 0,
  SNUG_ERROR_OUT_OF_MEMORY = 1,
  SNUG_ERROR_INVALID_ARGUMENT = 2,
  SNUG_ERROR_INVALID_POINTER = 3, /* Freed already, interior, or not from this allocator. */
  SNUG_ERROR_INVALID_DEVICE = 4,
  SNUG_ERROR_UNAVAILABLE = 5, /* No such backend, driver or GPU on this machine. */
  SNUG_ERROR_UNSUPPORTED = 6,
  SNUG_ERROR_DRIVER = 7,
  SNUG_ERROR_INTERNAL = 8
} snug_status;

/* The message of this thread's latest failed call. Valid until its next one. */
SNUG_API const char* snug_last_error(void);
SNUG_API const char* snug_version(void);

/* ---- Allocators ---- */

/* The devices of one backend, each with one heap for all its streams. */
typedef struct snug_allocator snug_allocator;

/* The allocator that all libraries in the process share. It is set up from SNUGALLOC_CONF on first
 * use, and never torn down. */
SNUG_API snug_status snug_default_allocator(snug_allocator** allocator);

/* A separate allocator. `settings` is written like SNUGALLOC_CONF, and may be null. */
SNUG_API snug_status snug_create(const char* settings, snug_allocator** allocator);

/* Waits for queued work, then gives back all memory, live buffers included. Null does nothing.
 * After an error the allocator is gone too, and its remaining memory is leaked. */
SNUG_API snug_status snug_destroy(snug_allocator* allocator);

/* "cuda", "host" or "sim". The text lives as long as the library. */
SNUG_API snug_status snug_backend(snug_allocator* allocator, const char** name);
SNUG_API snug_status snug_device_count(snug_allocator* allocator, int* count);

/* The driver's own figures, which count other processes too. Either result may be null. */
SNUG_API snug_status snug_device_memory(snug_allocator* allocator, int device, size_t* free_bytes,
                                        size_t* total_bytes);

/* ---- Buffers ---- */

/* The vendor's handle, such as a cudaStream_t. Null is the default (legacy) stream. A stream must
 * be alive during each call it is passed to, and may be destroyed at any time afterwards. */
typedef void* snug_stream;

/* For snug_free and snug_record_stream, when the stream is unknown or gone: all work queued on the
 * device by the time of the free. */
#define SNUG_STREAM_ANY ((snug_stream)UINTPTR_MAX) /* NOLINT(performance-no-int-to-ptr) */

/* A buffer aligned to 512 bytes, for use on `stream` at once. Zero bytes gives null. */
SNUG_API snug_status snug_malloc(snug_allocator* allocator, size_t size, int device,
                                 snug_stream stream, void** pointer);

/* Zero the struct and set `struct_size` to its size. Zero is the default of every other field. */
typedef struct snug_malloc_options {
  size_t struct_size;
  snug_stream stream;
  size_t alignment; /* A power of two, at most 1 GiB. */
  int64_t device;
} snug_malloc_options;

SNUG_API snug_status snug_malloc_with(snug_allocator* allocator, size_t size,
                                      const snug_malloc_options* options, void** pointer);

/* Frees without waiting. Work queued so far on `stream`, and on each recorded stream, may go on
 * using the buffer. Null does nothing. */
SNUG_API snug_status snug_free(snug_allocator* allocator, void* pointer, snug_stream stream);

/* Says that `stream` uses the buffer too, so that its free will wait for that stream as well. */
SNUG_API snug_status snug_record_stream(snug_allocator* allocator, void* pointer,
                                        snug_stream stream);

/* Promises that a stream will live until it is detached or the allocator is destroyed. Frees on it
 * then need no event each. The default stream is always attached. Attaching does not nest.
 * Detaching takes effect even if it returns an error. */
SNUG_API snug_status snug_attach_stream(snug_allocator* allocator, int device, snug_stream stream);
SNUG_API snug_status snug_detach_stream(snug_allocator* allocator, int device, snug_stream stream);

/* ---- Giving memory back ---- */

#define SNUG_UNLIMITED SIZE_MAX

/* Releases free pages until at most `keep_bytes` are cached. Waits for earlier frees if it must. */
SNUG_API snug_status snug_trim(snug_allocator* allocator, int device, size_t keep_bytes);

/* Held memory never exceeds the hard limit. Lowering it trims, and fails if live buffers need more.
 * In both setters `old_bytes` may be null. */
SNUG_API snug_status snug_set_hard_limit(snug_allocator* allocator, int device, size_t bytes,
                                         size_t* old_bytes);

/* While more than this is cached, each free releases the pages that are free and idle. */
SNUG_API snug_status snug_set_release_threshold(snug_allocator* allocator, int device, size_t bytes,
                                                size_t* old_bytes);

/* Called as the last step before a request for `size` bytes fails, on the requesting thread and
 * with no lock held. It may free and allocate. */
typedef void (*snug_pressure_hook)(void* context, int device, size_t size);

/* `id` may be null. */
SNUG_API snug_status snug_add_pressure_hook(snug_allocator* allocator, snug_pressure_hook hook,
                                            void* context, uint64_t* id);

/* Waits until the hook is running on no thread, unless called from inside a hook. */
SNUG_API snug_status snug_remove_pressure_hook(snug_allocator* allocator, uint64_t id);

/* ---- Statistics ---- */

typedef struct snug_counter {
  uint64_t current;
  uint64_t peak;
  uint64_t added;
  uint64_t removed;
} snug_counter;

/* In bytes. */
typedef struct snug_usage {
  snug_counter live;      /* Requested and not freed. */
  snug_counter allocated; /* The same, with each buffer rounded up to 512 bytes. */
  snug_counter active;    /* Allocated or pending. */
  snug_counter held;      /* Taken from the driver. */
} snug_usage;

/* Set `struct_size` to the struct's size before the call. */
typedef struct snug_stats {
  size_t struct_size;
  snug_usage all;
  snug_usage small; /* Requests of up to 1 MiB. */
  snug_usage large;
  uint64_t cached_bytes;  /* Held and reusable. */
  uint64_t pending_bytes; /* Freed, and waiting for a recorded stream. */
  uint64_t allocations;
  uint64_t frees;
  uint64_t out_of_memory; /* Requests that failed. */
  uint64_t driver_calls;  /* On addresses and pages; not on streams and events. */
} snug_stats;

SNUG_API snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats);

/* Sets each peak to its current value. */
SNUG_API snug_status snug_reset_peaks(snug_allocator* allocator, int device);

/* Sets `added`, `removed` and the four counts to zero. */
SNUG_API snug_status snug_reset_totals(snug_allocator* allocator, int device);

/* ---- PyTorch's pluggable allocator, over the default allocator: see docs/pytorch.md ---- */

/* On failure it throws std::runtime_error, since PyTorch does not check for null. Not for C. */
SNUG_API void* snug_torch_malloc(size_t size, int device, snug_stream stream);

/* PyTorch calls this from destructors, so a failure is written to stderr. */
SNUG_API void snug_torch_free(void* pointer, size_t size, int device, snug_stream stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
