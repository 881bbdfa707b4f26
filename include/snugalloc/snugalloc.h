/* snugalloc's C API. The manual's reference is generated from the comments in this file. */
#ifndef SNUGALLOC_SNUGALLOC_H
#define SNUGALLOC_SNUGALLOC_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#define SNUG_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/** @defgroup conventions Conventions
 *
 * Any number of threads may call these functions at once, and no call changes the caller's current
 * device or context. A stream callback may call only `snug_free_deferred`.
 *
 * A double free, a foreign or interior pointer, or a bad size, alignment or device returns an error
 * and changes nothing. A second free goes unnoticed once the same address has been handed out
 * again.
 *
 * If a struct starts with `struct_size`, zero the struct and set that field to its size before the
 * call. Later releases may append fields to such structs. The other structs never change.
 * @{ */

/** The result of a call. A failed call changes no live buffer, and the next call works. Later
 * releases may add values. */
typedef enum snug_status {
  SNUG_OK = 0,                     /**< The call succeeded. */
  SNUG_ERROR_OUT_OF_MEMORY = 1,    /**< The device, the host or a limit left no room. */
  SNUG_ERROR_INVALID_ARGUMENT = 2, /**< A value or a setting is invalid. */
  SNUG_ERROR_INVALID_POINTER = 3,  /**< Already freed, interior, or not from this allocator. */
  SNUG_ERROR_INVALID_DEVICE = 4,   /**< There is no device with this number. */
  SNUG_ERROR_UNAVAILABLE = 5,      /**< This machine has no such backend, driver or GPU. */
  SNUG_ERROR_UNSUPPORTED = 6,      /**< The backend cannot do this, or cannot do it now. */
  SNUG_ERROR_DRIVER = 7,           /**< A driver call failed. */
  SNUG_ERROR_INTERNAL = 8          /**< Something unexpected failed inside snugalloc. */
} snug_status;

/** Returns the message of this thread's latest failed call. The text is valid until the thread's
 * next failed call. */
SNUG_API const char* snug_last_error(void);
/** Returns the library's version, such as "0.1.0". */
SNUG_API const char* snug_version(void);

/** @} */

/** @defgroup allocators Allocators
 *
 * Most programs use `snug_default_allocator`, and so share one heap with every other library in the
 * process.
 *
 * **Background threads.** An allocator has no lasting thread until the first deferred free, export,
 * import or recording, or until the `idle_reclaim` or `neighbours` setting is on.
 *
 * **Fork.** In a child forked from a process on a GPU backend, frees and `snug_destroy` do nothing,
 * and other calls fail as unsupported. On `cuda` the child shares its parent's pinned memory, which
 * stays resident until both have released it. On other GPU backends that memory may not be mapped
 * in the child. On `host` the child has a copy of the heap, as with `malloc`, and idle reclaim
 * resumes when the child sets it again.
 *
 * **Exit.** After `main` returns, a GPU backend gives its background thread five seconds to stop.
 * Frees and `snug_destroy` then do nothing, so static destructors are safe. On `host` the thread
 * stops and all calls keep working.
 * @{ */

/** A handle on an allocator, which manages the devices of one backend. Each device has one heap for
 * each kind of memory, shared by all its streams. A handle stands for device memory unless it came
 * from `snug_allocator_of_kind`. */
typedef struct snug_allocator snug_allocator;

/** Gets the allocator that all libraries in the process share. It is set up from `SNUGALLOC_CONF`
 * on first use, and is never destroyed. */
SNUG_API snug_status snug_default_allocator(snug_allocator** allocator);

/** Adds settings for the default allocator, overriding those of `SNUGALLOC_CONF` and of earlier
 * calls. Fails once the default allocator has been set up. See `docs/settings.md`. */
SNUG_API snug_status snug_configure(const char* settings);

/** Creates a separate allocator. `settings` is written like `SNUGALLOC_CONF`, and may be null. */
SNUG_API snug_status snug_create(const char* settings, snug_allocator** allocator);

/** Destroys an allocator from `snug_create`: waits for queued work, then releases all its memory,
 * live buffers included. Null does nothing. If the teardown fails, the allocator is still gone, and
 * its remaining memory is leaked. */
SNUG_API snug_status snug_destroy(snug_allocator* allocator);

/** A kind of memory. Only device memory can spill. */
typedef enum snug_kind {
  /** The device's own memory. On `host`, this is ordinary memory in huge pages. */
  SNUG_KIND_DEVICE = 0,
  /** Memory that moves between the host and the devices as they touch it. `snug_prefetch` and
   * `snug_advise` steer it. */
  SNUG_KIND_MANAGED = 1,
  /** Locked host memory that every device can reach. `snug_get_pointer_info` gives its device-side
   * pointer. A request is rounded up by less than 2 MiB, with one exception. The driver takes no
   * pinned memory back while a device is busy, so a request that outgrows a cached buffer during
   * that time is rounded up to a power of two. */
  SNUG_KIND_PINNED = 2,
  /** Ordinary host memory. Only `snug_get_pointer_info` gives this kind. */
  SNUG_KIND_HOST = 3
} snug_kind;

/** A flag of `snug_allocator_of_kind`, for pinned memory that the host writes quickly and reads
 * slowly. This memory has a heap of its own. */
#define SNUG_WRITE_COMBINED 1U
/** A flag of `snug_allocator_of_kind` that makes managed or pinned memory as fast to reuse as
 * device memory.
 *
 * Without it, a new buffer comes only from memory that no queued work can touch, so the host may
 * write it at once. That costs an event for each free. With it, a freed buffer goes straight back
 * to its stream, and the host must wait for the stream before it touches a new buffer. */
#define SNUG_STREAM_ORDERED 2U

/** Gets a handle on the same allocator for another kind of memory. Allocations, limits, trims and
 * statistics through that handle concern that kind. A call that takes a pointer works through any
 * handle. The handle lives as long as the allocator; do not destroy it. */
SNUG_API snug_status snug_allocator_of_kind(snug_allocator* allocator, snug_kind kind,
                                            unsigned flags, snug_allocator** handle);

/** Gets the backend's name: "cuda", "hip", "sycl", "host" or "sim". The text lives as long as the
 * library. */
SNUG_API snug_status snug_backend(snug_allocator* allocator, const char** name);
/** Gets the number of devices. They are numbered from zero. */
SNUG_API snug_status snug_device_count(snug_allocator* allocator, int* count);

/** Gets the device's free and total memory from the driver, whose figures count other processes
 * too. Either result may be null. */
SNUG_API snug_status snug_device_memory(snug_allocator* allocator, int device, size_t* free_bytes,
                                        size_t* total_bytes);

/** How a heap is set up. The limits are in bytes, and the texts live as long as the library. */
typedef struct snug_heap_info {
  size_t struct_size;          /**< Set it to the struct's size. */
  const char* strategy;        /**< "paged", "segments" or "buffers". */
  const char* strategy_reason; /**< Why that strategy was chosen. */
  size_t hard_limit;           /**< See `snug_set_hard_limit`. */
  size_t memory_limit;         /**< See `snug_set_memory_limit`. */
  size_t cache_limit;          /**< See `snug_set_cache_limit`. */
  size_t release_threshold;    /**< See `snug_set_release_threshold`. */
  size_t wired_limit;          /**< See `snug_set_wired_limit`. */
  size_t wired_bytes;          /**< How much the system has agreed to lock. */
  int32_t kind;                /**< A `snug_kind`. */
  int32_t host_accessible;     /**< Whether the host may touch this handle's new buffers at once. */
} snug_heap_info;

/** Gets the strategy and the limits of a device's heap. */
SNUG_API snug_status snug_get_heap_info(snug_allocator* allocator, int device,
                                        snug_heap_info* info);

/** @} */

/** @defgroup buffers Buffers and streams
 *
 * A buffer may be used at once on the stream it was allocated on. A free does not wait: the freeing
 * stream can reuse the memory at once, and other streams can once the freeing stream has passed
 * that point. To choose the call:
 *
 * - If one stream uses the buffer, call `snug_free` with that stream.
 * - If further streams use it, order their work after the allocation, and call `snug_record_stream`
 *   for each.
 * - If you hand it to another stream for good, make that stream wait for the first, and free it
 *   there.
 * - If its stream is unknown or destroyed, free it on `SNUG_STREAM_ANY`.
 *
 * **Device-wide events.** Some frees must wait for the whole device: those on `SNUG_STREAM_ANY`,
 * those by `snug_free_as_allocated`, and those with a recorded stream that is neither attached nor
 * passed to another call after the free. snugalloc waits by recording a device-wide event, which
 * breaks a graph capture that it does not know of. It records one only at these times:
 *
 * - when memory is short, on a trim or an idle reclaim, and when the allocator ends;
 * - on a free that exceeds the cache limit, or any free under the `debug` setting;
 * - when the heap is beyond its budget (see `docs/design.md`), or would outgrow it after such frees
 *   have added up to the budget's slack;
 * - when it forgets destroyed streams, once 64 or more have gathered;
 * - on sleep, on closing an import, on releasing a graph's pool, and on releasing an outgrown
 *   segment;
 * - rarely, when a copy has to follow the work of the memory's previous owner;
 * - after `snug_free_as_allocated`, also when a capture starts, when cache or old aliases are
 *   released, and ahead of need when one stream could use another's memory.
 *
 * `hip`, and drivers older than CUDA 12.5, have no such event. There a short-lived thread makes the
 * driver's blocking call instead.
 * @{ */

/** The vendor's stream handle: a `cudaStream_t`, a `hipStream_t`, or a pointer to an in-order
 * `sycl::queue`.
 *
 * Null is the default (legacy) stream, even in code built for per-thread streams. Such code must
 * pass `cudaStreamPerThread`, which counts as a different stream on each thread.
 *
 * A stream need only be alive during the calls it is passed to. It may then be destroyed with work
 * unfinished, and its handle may be recycled. On ROCm, however, keep streams alive for as long as
 * the allocator: see `docs/backends.md`. */
typedef void* snug_stream;

/** Stands for a stream that is unknown or destroyed. An allocation on it gets memory that no queued
 * work uses. After a free on it, or of a buffer recorded on it, the memory is not reused until all
 * work queued on the device by the time of the free has finished. SYCL cannot wait for a whole
 * device, so there it covers only the queues that have been passed to the allocator. */
#define SNUG_STREAM_ANY ((snug_stream)UINTPTR_MAX) /* NOLINT(performance-no-int-to-ptr) */

/** Allocates a buffer, aligned to 512 bytes, that `stream` may use at once. The stream must belong
 * to `device`. A size of zero gives a null pointer. */
SNUG_API snug_status snug_malloc(snug_allocator* allocator, size_t size, int device,
                                 snug_stream stream, void** pointer);

/** Identifies a pool from `snug_create_pool`. Zero means no pool. */
typedef uint64_t snug_pool;

/** The options of `snug_malloc_with`. Zero is the default of every field but `struct_size`. */
typedef struct snug_malloc_options {
  size_t struct_size; /**< Set it to the struct's size. */
  snug_stream stream; /**< The stream that may use the buffer at once. */
  size_t alignment;   /**< A power of two, at most 1 GiB. */
  int64_t device;     /**< The device to allocate on. */
  snug_pool pool;     /**< Zero for the pool of the stream's capture, or else the thread's. */
  /** Makes a freed buffer of the pool live again at this address, waiting for earlier frees if
   * necessary. The pool must be a graph's or keep its pages, and the bytes must be free. */
  void* address;
} snug_malloc_options;

/** Allocates like `snug_malloc`, with a choice of alignment, pool or address. */
SNUG_API snug_status snug_malloc_with(snug_allocator* allocator, size_t size,
                                      const snug_malloc_options* options, void** pointer);

/** Frees a buffer. Work queued so far on `stream`, and on each recorded stream, may go on using it.
 * The call does not wait, unless a limit makes it release memory or the `debug` setting is on. Null
 * does nothing. */
SNUG_API snug_status snug_free(snug_allocator* allocator, void* pointer, snug_stream stream);

/** Frees a buffer on the stream it was allocated on, even if that stream is gone. This is for
 * frameworks whose users may have used other streams without recording them.
 *
 * The allocating stream may reuse the memory at once. Any other reuse waits for all work on the
 * buffer's device, and from then on so may the reuse of other buffers freed on that stream. A
 * capture under way does not count as a user of the buffer. */
SNUG_API snug_status snug_free_as_allocated(snug_allocator* allocator, void* pointer);

/** Frees a pinned or managed buffer that only `snug_copy` and its recorded streams may still be
 * using. Its reuse waits for those alone. Any other buffer is freed as by
 * `snug_free_as_allocated`. */
SNUG_API snug_status snug_free_from_host(snug_allocator* allocator, void* pointer);

/** A flag of `snug_free_deferred`, for a buffer that went to another stream for good. The free then
 * counts as one on `SNUG_STREAM_ANY` of every device in use. */
#define SNUG_HANDED_OVER 16U

/** Frees a buffer from a stream callback, or from another thread that may not call the driver. Null
 * does nothing.
 *
 * A background thread frees the buffer on the stream it was allocated on, and reports a bad pointer
 * on stderr. Trims, lowered limits and requests that would otherwise fail carry out the deferred
 * frees first, so they wait for any that the cache limit is holding up. */
SNUG_API snug_status snug_free_deferred(snug_allocator* allocator, void* pointer, unsigned flags);

/** Declares that `stream` uses the buffer too. The memory is then not reused until that stream has
 * finished whatever it has queued by the time of the free. A special handle, such as null, means a
 * stream of the buffer's own device. */
SNUG_API snug_status snug_record_stream(snug_allocator* allocator, void* pointer,
                                        snug_stream stream);
/** Like `snug_record_stream`, but names the stream's device. Use it for another device's default
 * stream. */
SNUG_API snug_status snug_record_stream_of(snug_allocator* allocator, void* pointer, int device,
                                           snug_stream stream);

/** Promises that a stream will live until it is detached or the allocator is destroyed. The promise
 * covers every kind of memory and every device.
 *
 * Attach long-lived streams, for two reasons. A free on an attached stream records no event, which
 * saves a few hundred nanoseconds. And snugalloc can wait for an attached stream alone, where it
 * might otherwise have to wait for the whole device.
 *
 * The default stream is always attached, and under the driver hooks the default allocator attaches
 * streams by itself. Attaching does not nest. */
SNUG_API snug_status snug_attach_stream(snug_allocator* allocator, int device, snug_stream stream);
/** Ends the promise of `snug_attach_stream`. This takes effect even if it returns an error. */
SNUG_API snug_status snug_detach_stream(snug_allocator* allocator, int device, snug_stream stream);

/** Waits for the work queued on a stream. */
SNUG_API snug_status snug_synchronize(snug_allocator* allocator, int device, snug_stream stream);

/** @} */

/** @defgroup pools Pools
 *
 * A pool is device memory that is kept apart from the rest: for a graph, for a network card, or to
 * be put to sleep. A device buffer comes from the first of these that applies:
 *
 * 1. the `pool` given to `snug_malloc_with`;
 * 2. the capture's pool, if the stream is capturing;
 * 3. the calling thread's pool, set by `snug_use_pool`;
 * 4. the default pool, if `snug_set_default_pool` has set one.
 *
 * A pool has its own addresses and pages, and reuses them as the rest of the heap does. It shares
 * the heap's limits and statistics. Unless it keeps its pages, it gives up its cache on a trim and
 * whenever another part of the heap runs short.
 * @{ */

/** A pool flag: nothing is unmapped until the pool is released, so registrations with a network
 * card stay valid. Such a pool cannot sleep. Unless its strategy is `paged`, it has the same layout
 * on all ranks: see `docs/ranks.md`. */
#define SNUG_KEEP_PAGES 32U
/** A pool flag: the pool's memory never spills to the host, and other memory makes way for it.
 * Pools with `SNUG_KEEP_PAGES`, or with a strategy other than `paged`, always stay. */
#define SNUG_STAY_ON_DEVICE 128U
/** A pool flag: the pool's buffers spill before any others. They come back only when a kernel names
 * them or there is room. */
#define SNUG_SPILL_FIRST 256U

/** The options of `snug_create_pool`. Zero is the default of every field but `struct_size`. */
typedef struct snug_pool_options {
  size_t struct_size;   /**< Set it to the struct's size. */
  const char* tag;      /**< The name for `snug_sleep`. Null takes that of the thread's pool. */
  const char* strategy; /**< As in the settings. Null takes the device's strategy. */
  /** Supplies the pool with whole segments in place of the driver, and returns null if there is no
   * memory. Set both this and `release`, or neither.
   *
   * Both run under the heap's lock. If they free a buffer, end a capture or release a pool, that is
   * put off until later. `snug_trim_pool` does nothing there, and they must make no other call on
   * this allocator: it is refused. */
  void* (*allocate)(void* context, size_t size, int device);
  /** Takes back a segment that `allocate` supplied. */
  void (*release)(void* context, void* pointer, size_t size, int device);
  void* context; /**< Passed to `allocate` and `release`. */
  /** `SNUG_KEEP_PAGES`, `SNUG_STAY_ON_DEVICE` or `SNUG_SPILL_FIRST`. A pool with no flags and no
   * tag spills as the calling thread's pool does. */
  uint64_t flags;
} snug_pool_options;

/** Creates a pool that serves all devices. Its number is never used again. `options` may be
 * null. */
SNUG_API snug_status snug_create_pool(snug_allocator* allocator, const snug_pool_options* options,
                                      snug_pool* pool);
/** Releases a pool, whose graphs must not be launched again. Its live buffers stay valid. The rest
 * of its memory goes back at the next cache miss or trim, once the work queued so far has finished.
 * After a driver error, call this again. */
SNUG_API snug_status snug_release_pool(snug_allocator* allocator, snug_pool pool);
/** Releases the free memory of this pool alone, on every device, waiting for earlier frees if
 * necessary. A pool that has to keep its memory can be trimmed only after `snug_release_pool`. */
SNUG_API snug_status snug_trim_pool(snug_allocator* allocator, snug_pool pool);

/** For `snug_use_pool`: no pool, not even the default one. */
#define SNUG_NO_POOL UINT64_MAX

/** Makes the calling thread's device buffers come from `pool`. Zero takes that choice back.
 * `previous` gets the thread's earlier choice, and may be null. */
SNUG_API snug_status snug_use_pool(snug_allocator* allocator, snug_pool pool, snug_pool* previous);
/** Gets the pool that serves the calling thread, by its own choice or by default, or else zero. */
SNUG_API snug_status snug_get_thread_pool(snug_allocator* allocator, snug_pool* pool);
/** Makes this the pool of every thread that has not chosen one, including threads that start
 * later. Zero ends that, and so does the pool's release. */
SNUG_API snug_status snug_set_default_pool(snug_allocator* allocator, snug_pool pool);

/** @} */

/** @defgroup graphs Graph capture
 *
 * Announce each capture, and give it a pool:
 *
 * @code{.c}
 * snug_create_pool(allocator, NULL, &pool);
 * snug_begin_capture(allocator, pool, device);
 * cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
 * // Call snug_malloc, snug_free and snug_record_stream on the capturing streams.
 * cudaStreamEndCapture(stream, &graph);
 * snug_end_capture(allocator, pool, device);
 * // Launch the graph any number of times.
 * snug_release_pool(allocator, pool);
 * @endcode
 *
 * - From its first capture until its release, a pool keeps every address that it has handed out. It
 *   gives memory back only in sleep.
 * - Memory freed during a capture is reused at once on the same stream, and never on another. A
 *   pool that is captured on a new stream each time therefore grows until it is released.
 * - Graphs may share a pool if they never run at the same time. A later capture on the same stream
 *   reuses what earlier captures freed, so launching one graph overwrites the buffers that another
 *   made there. A launch can also overwrite buffers allocated from this pool, on that stream,
 *   outside a capture.
 * - If a buffer from outside the pool is freed or recorded on a capturing stream, it is pending
 *   from its free until the pool is released. So is pinned memory allocated on a capturing stream.
 *   Keep any other buffer that a graph uses live for as long as the graph.
 * - If captures into several pools run on one device at once, each allocation must name its pool.
 * - Copies, `snug_synchronize` and `snug_attach_stream` refuse a capturing stream.
 *
 * Other threads may go on allocating during a capture. Until it ends, snugalloc records events only
 * on the streams that those threads pass. Less memory therefore moves between streams, and the
 * `segments` and `buffers` strategies release none.
 *
 * **Unannounced captures.** Passing a stream of such a capture returns `SNUG_ERROR_UNSUPPORTED`.
 * Other streams work, with three exceptions. The driver hooks see every capture, so under them only
 * the second applies.
 *
 * 1. A device-wide event breaks any capture on the device. snugalloc puts the event off while an
 *    attached stream is capturing, but it cannot see other streams.
 * 2. A copy is refused as unsupported if it has to follow earlier work on a stream that is now
 *    capturing.
 * 3. Idle reclaim, or any thread's call, may record an event on an attached stream or on the stream
 *    it was passed. If a capture begins on that stream at the same instant, the call or the capture
 *    can fail.
 * @{ */

/** Announces a capture on `device`; call it before the capture begins. Capturing streams may then
 * be passed to other calls, and what they allocate comes from `pool`. */
SNUG_API snug_status snug_begin_capture(snug_allocator* allocator, snug_pool pool, int device);
/** Announces that the capture has ended. Call it even if the capture failed. */
SNUG_API snug_status snug_end_capture(snug_allocator* allocator, snug_pool pool, int device);

/** @} */

/** @defgroup sleep Sleep and wake
 *
 * Sleep gives a pool's pages back and keeps its addresses. After the wake, pointers and captured
 * graphs work again. Both run at nearly the speed of a plain copy, and other threads' calls on the
 * device's heap wait while the copies run.
 *
 * **Touching a sleeping buffer is an illegal address.** The next wake, or the exit, then names the
 * pool on stderr. A library may allocate on first use, and if the thread has the pool at that time,
 * that memory sleeps too. So use such a library once beforehand. PyTorch's cuBLAS workspaces are
 * kept out of tagged pools.
 *
 * A sleeping pool refuses allocations and accepts frees. Statistics and limits exclude its buffers.
 * @{ */

/** A flag of `snug_sleep`: the contents are not saved, and are undefined after the wake. */
#define SNUG_DROP_CONTENTS 64U
/** A flag of `snug_sleep`: freed buffers that a graph may still read are saved, even with
 * `SNUG_DROP_CONTENTS`. For that, a graph's pool is saved whole. */
#define SNUG_KEEP_FREED 512U
/** A flag of `snug_sleep`: the wake also brings the pools' cache back, if there is room. It has no
 * effect with the `debug` setting. */
#define SNUG_KEEP_CACHE 1024U

/** Puts all pools with this tag to sleep: waits for queued work, saves their buffers to pinned
 * memory, and releases their pages. A second sleep does nothing. A pool that has not yet been used
 * on a device stays awake there.
 *
 * Sleep needs the `paged` strategy. It is refused during a capture, during the reset of a busy
 * device, for a pool with `SNUG_KEEP_PAGES`, and while another process has one of the buffers open.
 * If it fails, the pools stay awake, though with `SNUG_DROP_CONTENTS` some contents may be gone. */
SNUG_API snug_status snug_sleep(snug_allocator* allocator, const char* tag, unsigned flags);
/** Maps new pages at the pools' addresses, and copies the saved contents back. A second wake does
 * nothing. Pages that no longer hold a buffer do not come back, unless the pool is a graph's. If a
 * buffer was freed on `SNUG_STREAM_ANY` during the sleep, as a Python `Buffer` is, its pages may
 * come back as cache, but only if there is room.
 *
 * A wake that lacks memory trims the heaps and calls the pressure hooks. If it still fails, the
 * pools stay asleep and the saved copy is intact. If the driver also fails while the wake waits for
 * its copies, the pools keep their pages until the next wake.
 *
 * The saved copy is then freed into the pinned heap's cache, where the next sleep reuses it.
 * Trimming that heap or a device's heap to zero releases it, as PyTorch's `empty_cache` does. If a
 * tag's pools are released while asleep, the copy stays until the tag is woken. */
SNUG_API snug_status snug_wake(snug_allocator* allocator, const char* tag);

/** The memory of the pools with one tag. */
typedef struct snug_tag_info {
  size_t struct_size;   /**< Set it to the struct's size. */
  uint64_t live_bytes;  /**< Bytes in live buffers, asleep or not. */
  uint64_t held_bytes;  /**< Bytes taken from the driver. */
  uint64_t saved_bytes; /**< Bytes saved on the host. */
  uint64_t asleep;      /**< 1 if the tag is asleep, else 0. */
} snug_tag_info;

/** Gets the totals of all pools with this tag, on all devices. */
SNUG_API snug_status snug_get_tag_info(snug_allocator* allocator, const char* tag,
                                       snug_tag_info* info);

/** @} */

/** @defgroup spilling Spilling
 *
 * Under the driver hooks, pages move to the device as kernels need them: see `docs/spilling.md`.
 *
 * With only the setting, as in `snug_create("spill:16GiB", &allocator)`, snugalloc does not see
 * kernels. As the last step before failing, it backs the part of a request that does not fit with
 * host pages, and releases those once their buffers are freed. Kernels use host pages in place. A
 * kernel that reads its data once then runs at the speed of the link to the host, and any other
 * kernel is far slower. So move the next buffers yourself:
 *
 * @code{.c}
 * const void* next[] = {weights, activations};
 * snug_make_resident(allocator, device, next, 2);
 * @endcode
 * @{ */

/** Brings the buffers that contain these pointers to the device, in this order and as far as they
 * fit. Other buffers go to the host to make room, and any room left over goes to other spilled
 * buffers. Pages that another process or a network card can reach stay where they are.
 *
 * The call returns at once if nothing has spilled. Otherwise it waits for queued work, and
 * meanwhile no other thread may queue work on the allocator's memory, except through this API or
 * the driver hooks. It fails as unsupported if the wait takes over 3 seconds, if a graph is being
 * captured, or if the hooks have found a reason why pages cannot move. */
SNUG_API snug_status snug_make_resident(snug_allocator* allocator, int device,
                                        const void* const* pointers, size_t count);

/** @} */

/** @defgroup sharing Sharing between processes
 *
 * On `cuda`, another process of the same user on the same machine can open a device buffer of the
 * `paged` strategy. `torch.multiprocessing` and Numba's IPC handles use this with no change to the
 * program.
 *
 * @code{.c}
 * snug_ticket ticket;
 * snug_export(allocator, pointer, &ticket);                 // In the owner.
 *
 * snug_import(allocator, &ticket, device, &opened, &size);  // In the other process.
 * snug_close_import(allocator, opened);
 * @endcode
 *
 * The two processes must order their own kernels, for example with CUDA's interprocess events.
 *
 * **Access.** Each side checks with the kernel that the other has the same effective user, and a
 * ticket holds 128 random bits for its buffer. Whole pages are shared, so an importer can also read
 * and write the buffers next to it.
 *
 * **CUDA's own handles.** With the driver hooks in both processes, `cudaIpcGetMemHandle` gives a
 * ticket and `cudaIpcOpenMemHandle` imports it. Without the hooks, `cudaIpcGetMemHandle` fails on
 * mapped pages. If a library calls it on your buffers, use `strategy:segments`. That strategy
 * cannot export tickets, so PyTorch then sends CUDA's handles. `docs/ranks.md` covers NCCL, UCX and
 * network cards.
 *
 * **Limits.**
 *
 * - Both processes must be in one network namespace, as the containers of one Kubernetes pod are.
 * - Each owner takes up to 2 TiB of the importer's addresses, so a process can have buffers of
 *   about 50 owners open at once.
 * - A process must not close snugalloc's file descriptors, as a daemon does when it closes all of
 *   them. An importer that does so counts as ended, and the owner may reuse what it has open. An
 *   owner that does so can no longer export, and what is open elsewhere stays pending.
 * @{ */

/** Lets another process open one buffer. */
typedef struct snug_ticket {
  unsigned char bytes[64]; /**< Plain bytes, which you may send by any means. */
} snug_ticket;

/** Gets a ticket for a device buffer. The ticket is valid until the owner frees the buffer or ends.
 * A freed buffer stays pending until every process that opened it has closed it or ended. */
SNUG_API snug_status snug_export(snug_allocator* allocator, void* pointer, snug_ticket* ticket);
/** Maps a ticket's buffer for `device`. The buffer stays valid until it is closed, even if its
 * owner ends. `size` may be null.
 *
 * The call waits for a thread of the owner, so it blocks while the owner is stopped. Other devices
 * can reach the buffer only if they were already in use when it was opened. */
SNUG_API snug_status snug_import(snug_allocator* allocator, const snug_ticket* ticket, int device,
                                 void** pointer, size_t* size);
/** Waits for the work queued on the importing device, and closes the buffer. During a capture, that
 * is put off until `snug_end_capture`. During the reset of a busy device, it is put off until the
 * next import or close. Null does nothing. */
SNUG_API snug_status snug_close_import(snug_allocator* allocator, void* pointer);

/** @} */

/** @defgroup pointers Pointers and peers
 *
 * These calls say where memory is, and let devices reach the caller's memory and each other's.
 * @{ */

/** Stands for the host where a device number is expected. */
#define SNUG_HOST (-1)

/** What a pointer points into. */
typedef struct snug_pointer_info {
  size_t struct_size;   /**< Set it to the struct's size. */
  void* base;           /**< The start of the buffer or registration. Null for other memory. */
  size_t size;          /**< Its size, as requested or registered. */
  size_t capacity;      /**< Its size with the strategy's padding, which must not be used. */
  void* device_pointer; /**< Where kernels find the byte asked about. Null if they cannot. */
  int32_t kind;         /**< A `snug_kind`. Registered memory counts as pinned. */
  int32_t device;       /**< Its device, or `SNUG_HOST` for ordinary host memory. */
  int32_t owned;        /**< Whether it is a live buffer of this allocator. */
  uint32_t flags;       /**< `SNUG_WRITE_COMBINED` if it is an owned buffer of that kind. */
} snug_pointer_info;

/** Describes any pointer, whether interior, foreign or null. Fails for one that lies in this
 * allocator's memory but in no live buffer.
 *
 * Looking up a buffer's start takes constant time. The first lookup of a byte far inside a buffer
 * searches the heap's live buffers, and the latest 16 answers are remembered. */
SNUG_API snug_status snug_get_pointer_info(snug_allocator* allocator, const void* pointer,
                                           snug_pointer_info* info);

/** A flag of `snug_register_host`: devices will only read the memory, so it may be mapped
 * read-only. */
#define SNUG_READ_ONLY 4U

/** Pins the caller's own memory for all devices, making the driver's call on `device`.
 * Registrations may not overlap, and a size of zero does nothing. The memory stays pinned until
 * `snug_unregister_host`, or until the allocator ends, which first waits for every device. */
SNUG_API snug_status snug_register_host(snug_allocator* allocator, void* pointer, size_t size,
                                        int device, unsigned flags);

/** Unpins registered memory. Queued work that uses it must have finished. Null does nothing. */
SNUG_API snug_status snug_unregister_host(snug_allocator* allocator, void* pointer);

/** Asks whether the hardware lets kernels on `device` use the device memory of `peer`. */
SNUG_API snug_status snug_can_access_peer(snug_allocator* allocator, int device, int peer,
                                          int* can);

/** Lets kernels on `device` use the device memory of `peer`, for both existing and later buffers.
 * Each page mapped afterwards costs one more driver call for each peer. Enabling twice does no
 * harm. */
SNUG_API snug_status snug_enable_peer_access(snug_allocator* allocator, int device, int peer);

/** Like `snug_enable_peer_access`, for a program that enables peer access in the driver itself. The
 * driver's call does not cover mapped pages, and this call covers only those. */
SNUG_API snug_status snug_grant_peer_access(snug_allocator* allocator, int device, int peer);

/** @} */

/** @defgroup copies Copies and fills
 *
 * Copies and fills take memory of any kind, device and origin. They run on `stream`, which must
 * belong to `device`, and return at once unless `SNUG_WAIT` is given. A fill of ordinary host
 * memory always waits, and a driver may wait for a copy of it. A size of zero does nothing.
 *
 * **Bounds are checked before a byte moves**, against the requested sizes of the allocator's
 * buffers, its registrations, the sizes of views and layouts, and on `cuda` the driver's own
 * allocations. Plain pointers to other memory cannot be checked. A copy whose sides overlap is
 * refused.
 *
 * **The allocator's buffers are not reused before the work is done**, on whichever stream they are
 * freed, so no `snug_record_stream` is needed. The caller must keep other memory alive and leave it
 * alone until then.
 *
 * On a stream other than a buffer's own, the work comes after that of the memory's previous owner.
 * It is not ordered after the caller's other work on the buffer.
 *
 * A copy between devices enables peer access as needed. If the hardware has none, or the peer's
 * memory is not the allocator's, the copy goes through the host and waits, and a fill must run on
 * the memory's own device.
 * @{ */

/** A flag of copies, fills and prefetches: return only when the work is done. */
#define SNUG_WAIT 8U

/** Copies `size` bytes. */
SNUG_API snug_status snug_copy(snug_allocator* allocator, void* to, const void* from, size_t size,
                               int device, snug_stream stream, unsigned flags);

/** Fills `size` bytes by repeating a pattern. The pattern has 1 to 128 bytes in host memory, and
 * its size must divide `size`. */
SNUG_API snug_status snug_fill(snug_allocator* allocator, void* to, size_t size,
                               const void* pattern, size_t pattern_size, int device,
                               snug_stream stream, unsigned flags);

/** How one side of a 3D copy lies in memory, as slices of rows, and where in it the copy starts. */
typedef struct snug_layout {
  size_t size;  /**< Bytes from the side's pointer on, for the bounds check. Zero if unknown. */
  size_t pitch; /**< Bytes from one row to the next. Zero means the box's `width`. */
  size_t rows;  /**< Rows from one slice to the next. Zero means `y + height`. */
  size_t x;     /**< The first byte to copy in each row. */
  size_t y;     /**< The first row to copy in each slice. */
  size_t z;     /**< The first slice to copy. */
} snug_layout;

/** The extent of a 3D copy, and the layouts of its two sides. */
typedef struct snug_box {
  size_t struct_size; /**< Set it to the struct's size. */
  size_t width;       /**< Bytes to copy in each row. */
  size_t height;      /**< Rows to copy in each slice. */
  size_t depth;       /**< Slices to copy. */
  snug_layout to;     /**< The destination's layout. */
  snug_layout from;   /**< The source's layout. */
} snug_box;

/** Copies a box of bytes between two pitched layouts. An empty box does nothing.
 * `examples/crop.cpp` shows such a copy. */
SNUG_API snug_status snug_copy_3d(snug_allocator* allocator, void* to, const void* from,
                                  const snug_box* box, int device, snug_stream stream,
                                  unsigned flags);

/** Moves managed memory ahead of its use to `place`, which is a device or `SNUG_HOST`. */
SNUG_API snug_status snug_prefetch(snug_allocator* allocator, const void* pointer, size_t size,
                                   int place, int device, snug_stream stream, unsigned flags);

/** The hints of `snug_advise`, as in `cudaMemAdvise`. */
typedef enum snug_advice {
  SNUG_ADVICE_READ_MOSTLY = 0,              /**< The memory is rarely written. */
  SNUG_ADVICE_UNSET_READ_MOSTLY = 1,        /**< Withdraws that hint. */
  SNUG_ADVICE_PREFERRED_LOCATION = 2,       /**< The memory should stay at `place`. */
  SNUG_ADVICE_UNSET_PREFERRED_LOCATION = 3, /**< Withdraws that hint. */
  SNUG_ADVICE_ACCESSED_BY = 4,              /**< Keep the memory mapped for `place`. */
  SNUG_ADVICE_UNSET_ACCESSED_BY = 5         /**< Withdraws that hint. */
} snug_advice;

/** Tells the driver how `place`, a device or `SNUG_HOST`, uses managed memory. The advice stays
 * with the memory when its buffer is freed and reused. */
SNUG_API snug_status snug_advise(snug_allocator* allocator, const void* pointer, size_t size,
                                 snug_advice advice, int place);

/** @} */

/** @defgroup limits Limits and trimming
 *
 * Each limit applies to one heap, and starts at the value of its setting: see `docs/settings.md`.
 * Lowering a limit takes effect at once. Each setter stores the old value through its last
 * argument, which may be null.
 * @{ */

/** The value of a limit that is not set. */
#define SNUG_UNLIMITED SIZE_MAX

/** Releases free memory until at most `keep_bytes` are cached, waiting for earlier frees if
 * necessary. Zero clears the cache. */
SNUG_API snug_status snug_trim(snug_allocator* allocator, int device, size_t keep_bytes);

/** Sets the limit that held memory never exceeds. Lowering it trims the heap, and fails if live
 * buffers need more. A request at the limit gives up only as much cache as it needs, and none if
 * that would not be enough. */
SNUG_API snug_status snug_set_hard_limit(snug_allocator* allocator, int device, size_t bytes,
                                         size_t* old_bytes);

/** Sets the soft limit. Held memory beyond it is not kept as cache, but live buffers may exceed
 * it. */
SNUG_API snug_status snug_set_memory_limit(snug_allocator* allocator, int device, size_t bytes,
                                           size_t* old_bytes);

/** Sets the most that a free may leave cached. A free beyond it trims the heap, and so may wait for
 * queued work, as `cudaFree` does. Zero turns the cache off. */
SNUG_API snug_status snug_set_cache_limit(snug_allocator* allocator, int device, size_t bytes,
                                          size_t* old_bytes);

/** Sets the amount of cache above which each free releases idle memory.
 *
 * The free waits for no stream, though the driver may wait when it takes back a segment or a
 * buffer. Memory that queued work may use stays until a later free or trim. So does a single 2 MiB
 * page, if the cache would be more than 30 MiB over the threshold anyway. */
SNUG_API snug_status snug_set_release_threshold(snug_allocator* allocator, int device, size_t bytes,
                                                size_t* old_bytes);

/** Keeps up to this much of a `host` heap from being swapped out, as far as `ulimit -l` allows.
 * `snug_get_heap_info` says how much is locked. Other memory is never swapped, so the limit has no
 * effect on it. */
SNUG_API snug_status snug_set_wired_limit(snug_allocator* allocator, int device, size_t bytes,
                                          size_t* old_bytes);

/** Makes a background thread release cached memory that has not been used for this long. Zero turns
 * that off.
 *
 * With 300 seconds, a notebook that once ran a large batch gives that memory back 300 to 375
 * seconds later, even if it keeps allocating. A job that repeats its steps within the period keeps
 * all that it holds. Idle reclaim covers every kind of memory and every pool, except pools that
 * keep their pages or addresses. It adds nothing to the fast path, leaves memory that queued work
 * may use, and releases nothing during a capture.
 *
 * With `paged`, it releases the pages that stayed free, beyond what the period's requests needed as
 * estimated from their peak. The heap is locked during the driver's calls, and nothing waits for
 * the device.
 *
 * With `segments` and `buffers`, it releases the allocations that no request has touched. It also
 * releases a segment of more than twice what the requests need plus 20 MiB, at a moment when the
 * segment is empty; later requests get a smaller one. The driver takes these back only from an idle
 * device, and managed and pinned memory only when every device is idle. The heap therefore stays
 * locked until the queued work is done, for at most an eighth of the period or one second. If that
 * is too short, the memory stays until the device is found idle, or until the wait succeeds a
 * period later. */
SNUG_API snug_status snug_set_idle_reclaim(snug_allocator* allocator, double seconds,
                                           double* old_seconds);

/** A function that frees memory when a request or a wake still lacks `size` bytes after the caches
 * have been given up. It runs on the requesting thread, before the request spills or fails.
 *
 * It may free and allocate, and its own requests call no hooks. It must not destroy the allocator.
 * During a sleep or a wake, its calls on tags are refused. Under the driver hooks it may run inside
 * another library's allocator, so it must not free that library's arrays. */
typedef void (*snug_pressure_hook)(void* context, int device, size_t size);

/** Adds a pressure hook. `id` gets the number for `snug_remove_pressure_hook`, and may be null. */
SNUG_API snug_status snug_add_pressure_hook(snug_allocator* allocator, snug_pressure_hook hook,
                                            void* context, uint64_t* id);

/** Removes a pressure hook. Unless it is called from inside a hook, this waits until no thread is
 * running the removed one. */
SNUG_API snug_status snug_remove_pressure_hook(snug_allocator* allocator, uint64_t id);

/** @} */

/** @defgroup statistics Statistics
 *
 * Statistics are about one heap: that of the handle's kind, on one device.
 * @{ */

/** One figure over time. Peaks and totals are reset separately. */
typedef struct snug_counter {
  uint64_t current; /**< The value now. */
  uint64_t peak;    /**< The highest value since `snug_reset_peaks`. */
  uint64_t added;   /**< The sum of all increases since `snug_reset_totals`. */
  uint64_t removed; /**< The sum of all decreases since then. */
} snug_counter;

/** Memory use, in bytes. */
typedef struct snug_usage {
  snug_counter live; /**< Requested and not freed. */
  /** Live, with each buffer at its capacity: a multiple of 512 bytes, or its whole block under
   * `segments` and `buffers`. */
  snug_counter allocated;
  snug_counter active; /**< Allocated or pending. */
  /** Taken from the driver. A page counts as small or large by the request it was made for, though
   * requests of the other size may borrow it. */
  snug_counter held;
} snug_usage;

/** Memory use, in numbers of objects. */
typedef struct snug_tally {
  snug_counter buffers; /**< Live buffers. */
  snug_counter pieces;  /**< Held pages, or driver allocations. */
} snug_tally;

/** All figures of a heap. */
typedef struct snug_stats {
  size_t struct_size;       /**< Set it to the struct's size. */
  snug_usage all;           /**< Bytes of all requests. */
  snug_usage small;         /**< Bytes of requests of up to 1 MiB. */
  snug_usage large;         /**< Bytes of larger requests. */
  uint64_t cached_bytes;    /**< Held or spilled, and reusable at least by the freeing stream. */
  uint64_t pending_bytes;   /**< Freed, but a stream has not yet been seen to finish with it. */
  uint64_t allocations;     /**< Buffers allocated. */
  uint64_t frees;           /**< Buffers freed. */
  uint64_t out_of_memory;   /**< Requests that failed. */
  uint64_t driver_calls;    /**< Driver calls on memory, not those on streams and events. */
  uint64_t shortages;       /**< Requests that met a full device or limit, and had to make room. */
  snug_tally all_tally;     /**< Objects of all requests. */
  snug_tally small_tally;   /**< Objects of requests of up to 1 MiB. */
  snug_tally large_tally;   /**< Objects of larger requests. */
  snug_counter spilled;     /**< Host bytes that back device addresses. `held` excludes them. */
  uint64_t moves;           /**< Batches of pages moved between the device and the host. */
  uint64_t moved_in_bytes;  /**< Bytes that those moves copied to the device. */
  uint64_t moved_out_bytes; /**< Bytes that they copied to the host. */
  uint64_t moves_timed_out; /**< Moves given up because queued work did not finish in time. */
} snug_stats;

/** Gets all figures of a heap, taken at one instant. */
SNUG_API snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats);

/** Sets each peak to its current value. */
SNUG_API snug_status snug_reset_peaks(snug_allocator* allocator, int device);

/** Sets `added`, `removed` and the counts to zero. */
SNUG_API snug_status snug_reset_totals(snug_allocator* allocator, int device);

/** Writes a line to stderr for each heap that has been used, as `snugalloc run --summary` does. The
 * figures cover the whole run, regardless of resets. */
SNUG_API snug_status snug_print_summary(snug_allocator* allocator);

/** @} */

/** @defgroup events Events
 *
 * `snug_describe` gives a heap's present state as events, and `snug_add_observer` reports each
 * later change. Together they are enough to draw the heap at any moment: each buffer lies in memory
 * that was reported as held, and the held bytes add up. Sleep and wake are not reported, so a
 * sleeping pool appears with its pages.
 * @{ */

/** What an event reports. Later releases may add values. */
typedef enum snug_event_type {
  SNUG_EVENT_ALLOCATED = 0, /**< A buffer was allocated. */
  SNUG_EVENT_FREED = 1,     /**< A buffer was freed. */
  SNUG_EVENT_CACHED = 2,    /**< A freed buffer is no longer pending. */
  /** Held memory appeared at these addresses. */
  SNUG_EVENT_MAPPED = 3,
  SNUG_EVENT_UNMAPPED = 4, /**< Held memory left these addresses. A move is one of each. */
  /** A whole driver allocation was added. */
  SNUG_EVENT_SEGMENT_ADDED = 5,
  SNUG_EVENT_SEGMENT_REMOVED = 6 /**< A whole driver allocation was released. */
} snug_event_type;

/** One change in a heap. Later releases may append fields. */
typedef struct snug_event {
  size_t struct_size; /**< The struct's size, set by the library. */
  void* address;      /**< The start of the buffer or of the held memory. */
  size_t size;        /**< Its size. For a buffer, this is the capacity. */
  size_t requested;   /**< The buffer's requested size, or zero if it is not a buffer. */
  snug_stream stream; /**< The buffer's allocating stream if attached, else `SNUG_STREAM_ANY`. */
  snug_pool pool;     /**< Its pool, or zero. */
  int32_t type;       /**< A `snug_event_type`. */
  int32_t device;     /**< The heap's device. */
  int64_t small;      /**< Whether it is, or was made for, a request of up to 1 MiB. */
} snug_event;

/** A function that receives events. It runs under the heap's lock, on whichever thread caused the
 * event. It must not call this allocator, wait for a thread that does, or throw. */
typedef void (*snug_observer)(void* context, const snug_event* event);

/** Calls `observer` for each allocation, free and change in held memory, as it happens. */
SNUG_API snug_status snug_add_observer(snug_allocator* allocator, int device,
                                       snug_observer observer, void* context);
/** Removes the observer that was added with this function and context. */
SNUG_API snug_status snug_remove_observer(snug_allocator* allocator, int device,
                                          snug_observer observer, void* context);
/** Calls `observer` with the events that would lead to the heap's present state: first the held
 * memory, then the live and the pending buffers. */
SNUG_API snug_status snug_describe(snug_allocator* allocator, int device, snug_observer observer,
                                   void* context);
/** Gives an allocation event for each live buffer of the pools with this tag, asleep or not, on all
 * devices. */
SNUG_API snug_status snug_describe_tag(snug_allocator* allocator, const char* tag,
                                       snug_observer observer, void* context);

/** The first half of `snug_sleep`, for a caller that saves the contents itself. The tag's pools
 * refuse allocations from now on, but keep their memory. Once queued work has finished, the
 * observer gets an allocation event for each of their live buffers.
 *
 * `snug_sleep` then completes the sleep of these pools alone, and `snug_wake` calls it off. After a
 * failure in the second half they stay closed, and must not be touched until a call succeeds. */
SNUG_API snug_status snug_begin_sleep(snug_allocator* allocator, const char* tag,
                                      snug_observer observer, void* context);
/** The first half of `snug_wake`, for a caller that restores the contents itself. It leaves the
 * tag's sleeping pools as `snug_begin_sleep` does, and lists their buffers in the same way. If it
 * fails, they may have their memory already. */
SNUG_API snug_status snug_begin_wake(snug_allocator* allocator, const char* tag,
                                     snug_observer observer, void* context);

/** @} */

/** @defgroup recording Recording
 *
 * A recording is a file of an allocator's calls, which the `snugalloc` command can analyse and
 * replay: see `docs/recording.md`.
 * @{ */

/** Starts recording the calls on all of the allocator's heaps, beginning with the pools and buffers
 * that are live. Fails if the allocator is already recording. In `path`, `%p` is the process id,
 * `%c` a comma and `%%` a percent sign.
 *
 * The file is created at once, and replaces an earlier recording. There are two exceptions, in
 * which the process id goes into the name instead: the earlier one is still being written, or
 * another process wrote it during the life of this process or of the one it was forked from. */
SNUG_API snug_status snug_start_recording(snug_allocator* allocator, const char* path);
/** Ends the recording, however it began, or does nothing if there is none. If a write failed, this
 * returns that error. `snug_destroy` and the process's exit end a recording too, but do not return
 * the error. */
SNUG_API snug_status snug_stop_recording(snug_allocator* allocator);
/** Marks the end of a step of the job, such as a batch. With no recording it does nothing. */
SNUG_API snug_status snug_mark_step(snug_allocator* allocator);

/** @} */

/** @defgroup stacks Call stacks
 *
 * These calls let an interpreter other than Python supply the stacks of `docs/stacks.md`. Pass
 * `snug_set_stack_source` a function that builds the calling thread's stack with `snug_push_frame`,
 * from the outermost call inward.
 * @{ */

/** A call stack. It lives as long as the process, so a source may remember the stacks it has built.
 * Equal stacks have the same value, and null is the empty stack. */
typedef const void* snug_stack;

/** Gets the stack that consists of `caller` and one more frame inside it. `file` may be null, and
 * `line` zero. */
SNUG_API snug_status snug_push_frame(snug_stack caller, const char* function, const char* file,
                                     uint32_t line, snug_stack* stack);

/** A function that returns the calling thread's stack in an interpreter's terms, or null to use the
 * native stack. With the `stacks` setting it runs before each allocation, on any thread, so it must
 * not wait for a lock of the interpreter, or throw. Of this API it may call only
 * `snug_push_frame`. */
typedef snug_stack (*snug_stack_source)(void);

/** Sets the stack source for all allocators, and stores the old one in `previous`. Either argument
 * may be null. The old source may still be running when this returns. */
SNUG_API snug_status snug_set_stack_source(snug_stack_source source, snug_stack_source* previous);

/** @} */

/** @defgroup torch PyTorch's pluggable allocator
 *
 * These two functions put PyTorch's `CUDAPluggableAllocator` on the default allocator. Read their
 * limits in `docs/pytorch.md` first.
 * @{ */

/** Allocates a tensor's memory. On failure it throws `std::runtime_error`, because PyTorch does not
 * check for null, so do not call it from C. With no usable GPU it fails, and does not fall back to
 * host memory. */
SNUG_API void* snug_torch_malloc(size_t size, int device, snug_stream stream);

/** Frees a tensor's memory. PyTorch calls this from destructors, so a failure is written to
 * stderr. */
SNUG_API void snug_torch_free(void* pointer, size_t size, int device, snug_stream stream);

/** @} */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
