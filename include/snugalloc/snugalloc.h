/* snugalloc's C API. Every function may be called from any thread. Only snug_free_deferred may be
 * called from a stream callback. See docs/api.md for the rules of stream order.
 *
 * Later releases may append fields to a struct that starts with `struct_size`. The others never
 * change. */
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

/* The devices of one backend. Each has a heap for each kind of memory, shared by all its streams. A
 * handle stands for one kind: device memory, unless it came from snug_allocator_of_kind. */
typedef struct snug_allocator snug_allocator;

/* The allocator that all libraries in the process share. It is set up from SNUGALLOC_CONF on first
 * use, and never torn down. */
SNUG_API snug_status snug_default_allocator(snug_allocator** allocator);

/* Settings for the default allocator, over those of SNUGALLOC_CONF and of earlier calls. Fails once
 * the default allocator has been set up. */
SNUG_API snug_status snug_configure(const char* settings);

/* A separate allocator. `settings` is written like SNUGALLOC_CONF, and may be null. */
SNUG_API snug_status snug_create(const char* settings, snug_allocator** allocator);

/* Waits for queued work, then gives back all memory, live buffers included. Null does nothing.
 * After an error the allocator is gone too, and its remaining memory is leaked. */
SNUG_API snug_status snug_destroy(snug_allocator* allocator);

typedef enum snug_kind {
  SNUG_KIND_DEVICE = 0,
  SNUG_KIND_MANAGED = 1, /* Moves between the host and the devices as they touch it. */
  SNUG_KIND_PINNED = 2,  /* Locked host memory, which every device can reach. */
  SNUG_KIND_HOST = 3     /* Ordinary host memory. Only pointer queries give this. */
} snug_kind;

/* Pinned memory that the host writes quickly and reads slowly. It has a heap of its own. */
#define SNUG_WRITE_COMBINED 1U
/* A new managed or pinned buffer is normally safe for the host to touch at once. With this flag it
 * is like device memory: it may be reused sooner, and the host must wait for the stream first. */
#define SNUG_STREAM_ORDERED 2U

/* A handle on the same allocator for a kind of memory. Allocations, limits, trims and statistics
 * through it are of that kind; a call that takes a pointer works through any handle. It lives as
 * long as the allocator, and is not destroyed on its own. */
SNUG_API snug_status snug_allocator_of_kind(snug_allocator* allocator, snug_kind kind,
                                            unsigned flags, snug_allocator** handle);

/* "cuda", "hip", "sycl", "host" or "sim". The text lives as long as the library. */
SNUG_API snug_status snug_backend(snug_allocator* allocator, const char** name);
SNUG_API snug_status snug_device_count(snug_allocator* allocator, int* count);

/* The driver's own figures, which count other processes too. Either result may be null. */
SNUG_API snug_status snug_device_memory(snug_allocator* allocator, int device, size_t* free_bytes,
                                        size_t* total_bytes);

/* Set `struct_size` to the struct's size before the call. The texts live as long as the library. */
typedef struct snug_heap_info {
  size_t struct_size;
  const char* strategy; /* "paged", "segments" or "buffers". */
  const char* strategy_reason;
  size_t hard_limit;
  size_t memory_limit;
  size_t cache_limit;
  size_t release_threshold;
  size_t wired_limit;
  size_t wired_bytes;      /* What the system has agreed to lock. */
  int32_t kind;            /* A snug_kind. */
  int32_t host_accessible; /* Whether the host may touch a new buffer of this handle at once. */
} snug_heap_info;

SNUG_API snug_status snug_get_heap_info(snug_allocator* allocator, int device,
                                        snug_heap_info* info);

/* ---- Buffers ---- */

/* The vendor's handle: a cudaStream_t, a hipStream_t, or a pointer to an in-order sycl::queue. Null
 * is the default (legacy) stream, even in code built for per-thread ones, which must pass
 * cudaStreamPerThread. A stream must be alive during each call it is passed to, and may be
 * destroyed at any time afterwards. */
typedef void* snug_stream;

/* When the stream is unknown or gone. An allocation gets memory that no queued work uses; a free or
 * a recorded stream waits for all work queued on the device by the time of the free. SYCL can cover
 * only the queues that the allocator has been shown. */
#define SNUG_STREAM_ANY ((snug_stream)UINTPTR_MAX) /* NOLINT(performance-no-int-to-ptr) */

/* A buffer aligned to 512 bytes, for use on `stream` at once. Zero bytes gives null. */
SNUG_API snug_status snug_malloc(snug_allocator* allocator, size_t size, int device,
                                 snug_stream stream, void** pointer);

/* Device memory that is kept apart from the rest: see "Pools" below. Zero is none. */
typedef uint64_t snug_pool;

/* Zero the struct and set `struct_size` to its size. Zero is the default of every other field. */
typedef struct snug_malloc_options {
  size_t struct_size;
  snug_stream stream;
  size_t alignment; /* A power of two, at most 1 GiB. */
  int64_t device;
  snug_pool pool; /* Zero for that of the stream's capture, or else the thread's. */
  /* Brings back a buffer that the pool had at this address, and waits for earlier frees if it must.
   * The pool must keep its pages, and the bytes must be free. */
  void* address;
} snug_malloc_options;

SNUG_API snug_status snug_malloc_with(snug_allocator* allocator, size_t size,
                                      const snug_malloc_options* options, void** pointer);

/* Frees without waiting, unless a limit makes it release memory. Work queued so far on `stream`,
 * and on each recorded stream, may go on using the buffer. Null does nothing. */
SNUG_API snug_status snug_free(snug_allocator* allocator, void* pointer, snug_stream stream);

/* For frameworks that tie a buffer to the stream it was allocated on, which may be gone by now, and
 * whose users may not have recorded other streams. That stream may reuse the memory at once.
 * Anything else waits for all work on the buffer's device. Other frees on that stream may from then
 * on wait as long. A capture under way does not count as a user. */
SNUG_API snug_status snug_free_as_allocated(snug_allocator* allocator, void* pointer);

/* For a pinned or managed buffer that no queued work uses, other than snug_copy's and that of its
 * recorded streams. It waits for those alone. Any other buffer is freed as above. */
SNUG_API snug_status snug_free_from_host(snug_allocator* allocator, void* pointer);

/* The buffer went to another stream for good, so its free waits for all work on every device. */
#define SNUG_HANDED_OVER 16U

/* For stream callbacks and other threads that may not call the driver: a background thread frees
 * the buffer, on the stream it was allocated on. If the pointer is bad, that thread says so on
 * stderr. Null does nothing. */
SNUG_API snug_status snug_free_deferred(snug_allocator* allocator, void* pointer, unsigned flags);

/* Says that `stream` uses the buffer too, so that its free will wait for that stream as well. */
SNUG_API snug_status snug_record_stream(snug_allocator* allocator, void* pointer,
                                        snug_stream stream);
/* The same for a stream of any device. Above, the special handles are of the buffer's. */
SNUG_API snug_status snug_record_stream_of(snug_allocator* allocator, void* pointer, int device,
                                           snug_stream stream);

/* Promises that a stream will live until it is detached or the allocator is destroyed. Frees on it
 * then need no event each. The default stream is always attached. Attaching does not nest.
 * Detaching takes effect even if it returns an error. */
SNUG_API snug_status snug_attach_stream(snug_allocator* allocator, int device, snug_stream stream);
SNUG_API snug_status snug_detach_stream(snug_allocator* allocator, int device, snug_stream stream);

/* Waits for the work queued on a stream. */
SNUG_API snug_status snug_synchronize(snug_allocator* allocator, int device, snug_stream stream);

/* ---- Pools and graph capture: see docs/pools.md ---- */

/* The pool gives no memory back before it is released, as for memory registered with a network
 * card. It cannot sleep. A pool that a graph was captured into gives memory back only in sleep. */
#define SNUG_KEEP_PAGES 32U
/* With the spill setting, the pool's memory never goes to the host, or goes before any other.
 * A pool with no flags that takes its tag from the thread's pool takes these from it too. */
#define SNUG_STAY_ON_DEVICE 128U
#define SNUG_SPILL_FIRST 256U

/* Zero the struct and set `struct_size` to its size. Zero is the default of every other field. */
typedef struct snug_pool_options {
  size_t struct_size;
  const char* tag;      /* For sleep and wake. Null for that of the calling thread's pool. */
  const char* strategy; /* As in the settings. Null for the device's own. */
  /* Both or neither: where the pool gets its memory, in place of the driver. `allocate` returns
   * null if there is none. They run under the heap's lock. If they free a buffer, end a capture,
   * or release a pool, that is put off; snug_trim_pool does nothing. They must make no other call
   * of this allocator. */
  void* (*allocate)(void* context, size_t size, int device);
  void (*release)(void* context, void* pointer, size_t size, int device);
  void* context;
  uint64_t flags;
} snug_pool_options;

/* A pool serves all devices. Its number is never used again. `options` may be null. */
SNUG_API snug_status snug_create_pool(snug_allocator* allocator, const snug_pool_options* options,
                                      snug_pool* pool);
/* Says that its graphs will not be launched again. Live buffers stay valid. The rest goes back once
 * the work queued so far has finished. After a driver's error, call it again. */
SNUG_API snug_status snug_release_pool(snug_allocator* allocator, snug_pool pool);
/* Releases the pool's free memory on every device, and no other. Waits for earlier frees if it
 * must. A pool that has to keep its memory is left alone until it has been released. */
SNUG_API snug_status snug_trim_pool(snug_allocator* allocator, snug_pool pool);

/* Makes this the pool of the calling thread, whose device buffers then come from it. Zero for none.
 * `previous` may be null. */
SNUG_API snug_status snug_use_pool(snug_allocator* allocator, snug_pool pool, snug_pool* previous);
/* Makes this the pool of every thread that has not chosen its own, also of those that start later.
 * From then on, a thread that passes zero to snug_use_pool has none. Zero ends it. */
SNUG_API snug_status snug_set_default_pool(snug_allocator* allocator, snug_pool pool);

/* Call these before a capture on `device` begins and after it ends, even if it failed. In between,
 * capturing streams may be passed. What they allocate comes from `pool`, and other buffers that
 * they are passed with are not reused until it is released. */
SNUG_API snug_status snug_begin_capture(snug_allocator* allocator, snug_pool pool, int device);
SNUG_API snug_status snug_end_capture(snug_allocator* allocator, snug_pool pool, int device);

/* The contents are not saved, and are undefined after waking. */
#define SNUG_DROP_CONTENTS 64U
/* A graph's pool is saved whole, with the buffers that were freed and that a launch may read. */
#define SNUG_KEEP_FREED 512U

/* Waits for queued work, saves the buffers of all pools with this tag to pinned memory, and gives
 * back their pages. The addresses stay, and must not be touched until they wake. Sleeping or waking
 * twice does nothing. */
SNUG_API snug_status snug_sleep(snug_allocator* allocator, const char* tag, unsigned flags);
/* If this fails, the pools are still asleep, and what was saved is whole. */
SNUG_API snug_status snug_wake(snug_allocator* allocator, const char* tag);

/* Set `struct_size` to the struct's size before the call. */
typedef struct snug_tag_info {
  size_t struct_size;
  uint64_t live_bytes; /* Asleep or not. */
  uint64_t held_bytes;
  uint64_t saved_bytes;
  uint64_t asleep;
} snug_tag_info;

/* Sums over the pools with this tag, on all devices. */
SNUG_API snug_status snug_get_tag_info(snug_allocator* allocator, const char* tag,
                                       snug_tag_info* info);

/* ---- Spilling: see docs/spilling.md ---- */

/* Brings the buffers that these pointers lie in to the device, in this order and as far as they
 * fit, and sends others to the host for them. Any room that is left goes to other spilled buffers.
 * No other thread may queue work on the allocator's memory meanwhile, except through this API or
 * the driver hooks. It waits for queued work, and fails as unsupported if that takes over 3
 * seconds, a graph is being captured, or the hooks have found a reason why pages cannot move. It
 * returns at once if nothing has spilled. Pages that others can reach stay where they are. */
SNUG_API snug_status snug_make_resident(snug_allocator* allocator, int device,
                                        const void* const* pointers, size_t count);

/* ---- Sharing between processes: see docs/sharing.md ---- */

/* Plain bytes that let a process of the same user, on the same machine, open one buffer. */
typedef struct snug_ticket {
  unsigned char bytes[64];
} snug_ticket;

/* `pointer` is a device buffer of the paged strategy. The ticket is good until the buffer is freed.
 * That free waits until every process that opened it has closed it or ended. */
SNUG_API snug_status snug_export(snug_allocator* allocator, void* pointer, snug_ticket* ticket);
/* Maps the buffer for `device`. It stays valid until it is closed, even if its owner ends. Ordering
 * the work of the two processes is up to them. `size` may be null. */
SNUG_API snug_status snug_import(snug_allocator* allocator, const snug_ticket* ticket, int device,
                                 void** pointer, size_t* size);
/* Waits for the work queued on that device, and unmaps. During a capture, it leaves that to a later
 * call. Null does nothing. */
SNUG_API snug_status snug_close_import(snug_allocator* allocator, void* pointer);

/* ---- Pointers ---- */

/* In place of a device. */
#define SNUG_HOST (-1)

/* Set `struct_size` to the struct's size before the call. */
typedef struct snug_pointer_info {
  size_t struct_size;
  void* base;           /* Of the buffer or registration. Null for other memory. */
  size_t size;          /* As requested or registered. */
  size_t capacity;      /* The size, with the strategy's padding, which is not for use. */
  void* device_pointer; /* Where kernels find the byte asked about. Null if they cannot. */
  int32_t kind;         /* A snug_kind. Registered memory is pinned. */
  int32_t device;       /* SNUG_HOST for ordinary host memory. */
  int32_t owned;        /* Whether it is a live buffer of this allocator. */
  uint32_t flags;       /* SNUG_WRITE_COMBINED, for an owned buffer. */
} snug_pointer_info;

/* Takes any pointer: interior, foreign or null. Fails for one that lies in this allocator's memory
 * but in no live buffer. */
SNUG_API snug_status snug_get_pointer_info(snug_allocator* allocator, const void* pointer,
                                           snug_pointer_info* info);

/* Devices will only read the memory, so it may be mapped read-only. */
#define SNUG_READ_ONLY 4U

/* Pins the caller's own memory for all devices, by way of `device`. Zero bytes does nothing. */
SNUG_API snug_status snug_register_host(snug_allocator* allocator, void* pointer, size_t size,
                                        int device, unsigned flags);

/* Queued work that uses the memory must have finished. Null does nothing. */
SNUG_API snug_status snug_unregister_host(snug_allocator* allocator, void* pointer);

/* Whether kernels on `device` could use the device memory of `peer`. */
SNUG_API snug_status snug_can_access_peer(snug_allocator* allocator, int device, int peer,
                                          int* can);

/* Lets them, for buffers made before and after. Enabling twice does no harm. */
SNUG_API snug_status snug_enable_peer_access(snug_allocator* allocator, int device, int peer);

/* The same for a program that enables peer access itself. The driver's call does not cover mapped
 * pages, and this one covers nothing else. */
SNUG_API snug_status snug_grant_peer_access(snug_allocator* allocator, int device, int peer);

/* ---- Copies ----
 *
 * These run on `stream`, which is of `device`, and take memory of any kind, device and origin. One
 * that is out of bounds, or whose sides overlap, is refused before any byte moves. Zero bytes does
 * nothing. This allocator's buffers are not reused before the work is done, wherever they are
 * freed; other memory must be left alone until then. */

/* Return only when the work is done. */
#define SNUG_WAIT 8U

SNUG_API snug_status snug_copy(snug_allocator* allocator, void* to, const void* from, size_t size,
                               int device, snug_stream stream, unsigned flags);

/* Repeats a pattern of 1 to 128 bytes in host memory, whose size divides `size`. */
SNUG_API snug_status snug_fill(snug_allocator* allocator, void* to, size_t size,
                               const void* pattern, size_t pattern_size, int device,
                               snug_stream stream, unsigned flags);

/* How one side of a 3D copy lies in memory, and where in it the copy starts. */
typedef struct snug_layout {
  size_t size;  /* Bytes from the side's pointer on, to check against. Zero if unknown. */
  size_t pitch; /* Bytes from one row to the next. Zero for `width`. */
  size_t rows;  /* Rows from one slice to the next. Zero for `y + height`. */
  size_t x;     /* In bytes. */
  size_t y;
  size_t z;
} snug_layout;

/* Zero the struct and set `struct_size` to its size. */
typedef struct snug_box {
  size_t struct_size;
  size_t width; /* In bytes. */
  size_t height;
  size_t depth;
  snug_layout to;
  snug_layout from;
} snug_box;

SNUG_API snug_status snug_copy_3d(snug_allocator* allocator, void* to, const void* from,
                                  const snug_box* box, int device, snug_stream stream,
                                  unsigned flags);

/* Moves managed memory to `place`, a device or SNUG_HOST, ahead of its use. */
SNUG_API snug_status snug_prefetch(snug_allocator* allocator, const void* pointer, size_t size,
                                   int place, int device, snug_stream stream, unsigned flags);

typedef enum snug_advice {
  SNUG_ADVICE_READ_MOSTLY = 0,
  SNUG_ADVICE_UNSET_READ_MOSTLY = 1,
  SNUG_ADVICE_PREFERRED_LOCATION = 2,
  SNUG_ADVICE_UNSET_PREFERRED_LOCATION = 3,
  SNUG_ADVICE_ACCESSED_BY = 4,
  SNUG_ADVICE_UNSET_ACCESSED_BY = 5
} snug_advice;

/* Tells the driver how managed memory is used by `place`, a device or SNUG_HOST. Advice stays with
 * the memory when its buffer is freed and reused. */
SNUG_API snug_status snug_advise(snug_allocator* allocator, const void* pointer, size_t size,
                                 snug_advice advice, int place);

/* ---- Giving memory back ---- */

#define SNUG_UNLIMITED SIZE_MAX

/* Releases free memory until at most `keep_bytes` are cached. Waits for earlier frees if it must.
 */
SNUG_API snug_status snug_trim(snug_allocator* allocator, int device, size_t keep_bytes);

/* Held memory never exceeds the hard limit. Lowering it trims, and fails if live buffers need more.
 * In every setter the old value may be null. */
SNUG_API snug_status snug_set_hard_limit(snug_allocator* allocator, int device, size_t bytes,
                                         size_t* old_bytes);

/* A soft limit: held memory beyond it is not kept as cache, but live buffers may exceed it. */
SNUG_API snug_status snug_set_memory_limit(snug_allocator* allocator, int device, size_t bytes,
                                           size_t* old_bytes);

/* A free that leaves more than this cached trims, and so may wait. Zero turns the cache off. */
SNUG_API snug_status snug_set_cache_limit(snug_allocator* allocator, int device, size_t bytes,
                                          size_t* old_bytes);

/* While more than this is cached, each free releases what is idle. It waits for no stream, though
 * the driver may when it takes back a segment or a buffer. */
SNUG_API snug_status snug_set_release_threshold(snug_allocator* allocator, int device, size_t bytes,
                                                size_t* old_bytes);

/* Keeps up to this much of a host heap from being swapped out, as far as the system allows. Other
 * memory is never swapped, so there it has no effect. */
SNUG_API snug_status snug_set_wired_limit(snug_allocator* allocator, int device, size_t bytes,
                                          size_t* old_bytes);

/* A background thread releases the cached memory, of any kind, that has not been used for this
 * long, also from a heap that is busy. It takes up to a quarter longer. Zero is never. */
SNUG_API snug_status snug_set_idle_reclaim(snug_allocator* allocator, double seconds,
                                           double* old_seconds);

/* Called as the last step before a request for `size` bytes fails, or a wake that needs them,
 * on the requesting thread. It may free and allocate, but not destroy the allocator. During a sleep
 * or a wake, its own calls on tags are refused. */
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
  snug_counter allocated; /* The same, with each buffer at its capacity. */
  snug_counter active;    /* Allocated or pending. */
  snug_counter held;      /* Taken from the driver. */
} snug_usage;

/* In numbers. */
typedef struct snug_tally {
  snug_counter buffers; /* Live ones. */
  snug_counter pieces;  /* Held pages, or driver allocations. */
} snug_tally;

/* Set `struct_size` to the struct's size before the call. */
typedef struct snug_stats {
  size_t struct_size;
  snug_usage all;
  snug_usage small; /* Requests of up to 1 MiB. */
  snug_usage large;
  uint64_t cached_bytes;  /* Held and reusable. */
  uint64_t pending_bytes; /* Freed, and waiting for a stream. */
  uint64_t allocations;
  uint64_t frees;
  uint64_t out_of_memory; /* Requests that failed. */
  uint64_t driver_calls;  /* On memory; not on streams and events. */
  uint64_t shortages;     /* Requests that met a full device or limit, and had to try harder. */
  snug_tally all_tally;
  snug_tally small_tally;
  snug_tally large_tally;
  snug_counter spilled; /* Host memory that backs device addresses. It is not among `held`. */
  uint64_t moves;       /* Batches of pages that went between the device and the host. */
  uint64_t moved_in_bytes;
  uint64_t moved_out_bytes;
  uint64_t moves_timed_out; /* Given up, since queued work did not finish in time. */
} snug_stats;

SNUG_API snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats);

/* Sets each peak to its current value. */
SNUG_API snug_status snug_reset_peaks(snug_allocator* allocator, int device);

/* Sets `added`, `removed` and the counts to zero. */
SNUG_API snug_status snug_reset_totals(snug_allocator* allocator, int device);

/* Writes a line to stderr for each heap that has been used, as `snugalloc run --summary` does. Its
 * figures are of the whole run, whatever has been reset. */
SNUG_API snug_status snug_print_summary(snug_allocator* allocator);

/* ---- Events ---- */

/* Later releases may add values. */
typedef enum snug_event_type {
  SNUG_EVENT_ALLOCATED = 0,
  SNUG_EVENT_FREED = 1,
  SNUG_EVENT_CACHED = 2, /* A freed buffer is no longer pending. */
  /* Held memory appears at, or leaves, some addresses. A move is one of each. */
  SNUG_EVENT_MAPPED = 3,
  SNUG_EVENT_UNMAPPED = 4,
  /* The same for a whole driver allocation. */
  SNUG_EVENT_SEGMENT_ADDED = 5,
  SNUG_EVENT_SEGMENT_REMOVED = 6
} snug_event_type;

/* Later releases may append fields. */
typedef struct snug_event {
  size_t struct_size;
  void* address;
  size_t size;        /* Of a buffer, its capacity. */
  size_t requested;   /* Zero for what is no buffer. */
  snug_stream stream; /* Of a buffer's allocation; SNUG_STREAM_ANY if its handle is not kept. */
  snug_pool pool;
  int32_t type; /* A snug_event_type. */
  int32_t device;
  int64_t small; /* Whether it is, or was made for, a request of up to 1 MiB. */
} snug_event;

/* Runs under the heap's lock, on whichever thread caused the event. It must not call this
 * allocator, wait for a thread that does, or throw. */
typedef void (*snug_observer)(void* context, const snug_event* event);

SNUG_API snug_status snug_add_observer(snug_allocator* allocator, int device,
                                       snug_observer observer, void* context);
SNUG_API snug_status snug_remove_observer(snug_allocator* allocator, int device,
                                          snug_observer observer, void* context);
/* Gives the heap as it is now, as the events that would lead to it: first what is held, then the
 * live and the pending buffers. */
SNUG_API snug_status snug_describe(snug_allocator* allocator, int device, snug_observer observer,
                                   void* context);
/* Gives an allocation event for each live buffer of the pools with this tag, asleep or not, on all
 * devices. With SNUG_WAIT it first waits for queued work, and is refused during a capture. */
SNUG_API snug_status snug_describe_tag(snug_allocator* allocator, const char* tag, unsigned flags,
                                       snug_observer observer, void* context);

/* ---- Recording: see docs/recording.md ---- */

/* Writes what all heaps of the allocator are asked to a file for `snugalloc replay`, starting with
 * the buffers that are live. In `path`, %p is the process id and %% a percent sign. An older
 * recording is replaced; one of a process that runs beside this one is not, and the process id
 * goes into the name. Fails if the allocator is recording already. */
SNUG_API snug_status snug_start_recording(snug_allocator* allocator, const char* path);
/* Ends the file, as snug_destroy and the exit of the process do. A write that fails stops the
 * recording and fails no allocation; this returns its error. With no recording it does nothing. */
SNUG_API snug_status snug_stop_recording(snug_allocator* allocator);
/* Marks the end of a step of the job, such as a batch. With no recording it does nothing. */
SNUG_API snug_status snug_mark_step(snug_allocator* allocator);

/* ---- Call stacks: see docs/stacks.md ---- */

/* It lives as long as the process, and equal stacks are the same. Null is the empty one. */
typedef const void* snug_stack;

/* The stack that `caller` has once it runs this line. `file` may be null, and `line` zero. */
SNUG_API snug_status snug_push_frame(snug_stack caller, const char* function, const char* file,
                                     uint32_t line, snug_stack* stack);

/* Gives the calling thread's stack in an interpreter's terms, or null for the native one. With the
 * `stacks` setting it runs before each allocation, on any thread, so it must not wait for a lock of
 * the interpreter, or throw. Of this API it may call only snug_push_frame. */
typedef snug_stack (*snug_stack_source)(void);

/* For all allocators. A source that is replaced may still be running. Both may be null. */
SNUG_API snug_status snug_set_stack_source(snug_stack_source source, snug_stack_source* previous);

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
