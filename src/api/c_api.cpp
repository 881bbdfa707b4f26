#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "api/handle.hpp"
#include "api/status.hpp"

namespace {

using snug::Cause;
using snug::fail;
using snug::status_of;

// The sizes in the first release. Fields are only ever appended.
constexpr std::size_t first_options_size = 32;
constexpr std::size_t first_stats_size = 440;
static_assert(sizeof(snug_malloc_options) >= first_options_size);
static_assert(sizeof(snug_stats) >= first_stats_size);

template <typename T>
T& required(T* argument, const char* name) {
  if (argument == nullptr) [[unlikely]] {
    fail(Cause::invalid_argument, "argument '{}' is null", name);
  }
  return *argument;
}

// Sets a pointer result to null first, so that a failed call leaves no stale value in it.
template <typename T>
T*& result(T** argument, const char* name) {
  return required(argument, name) = nullptr;
}

template <typename T>
void give_if_wanted(T* argument, T value) {
  if (argument != nullptr) *argument = value;
}

snug::Runtime& runtime(snug_allocator* allocator) {
  return required(allocator, "allocator");
}

void check_struct_size(std::size_t size, std::size_t first_size, const char* type) {
  constexpr std::size_t implausible = 64 * snug::kib;
  if (size < first_size || size > implausible) {
    fail(Cause::invalid_argument, "struct_size is {}; set it to sizeof({})", size, type);
  }
}

// A caller built against a later header may pass a longer struct, as long as it uses no new field.
snug_malloc_options read_options(const snug_malloc_options& given) {
  check_struct_size(given.struct_size, first_options_size, "snug_malloc_options");
  const std::size_t known = std::min(given.struct_size, sizeof(given));
  const std::span bytes(reinterpret_cast<const char*>(&given), given.struct_size);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
    fail(Cause::unsupported, "snug_malloc_options sets a field that snugalloc {} does not have",
         snug_version());
  }
  snug_malloc_options options{};
  std::memcpy(&options, &given, known);
  if (!std::in_range<int>(options.device)) {
    fail(Cause::invalid_device, "there is no device {}", options.device);
  }
  return options;
}

template <typename Select>
snug_usage usage_of(const snug::Stats& stats, const Select& select) {
  const auto convert = [&](const snug::ZonedCounter& zoned) {
    const snug::Counter counter = select(zoned);
    return snug_counter{counter.current(), counter.peak(), counter.added(), counter.removed()};
  };
  return {convert(stats.live), convert(stats.allocated), convert(stats.active),
          convert(stats.held)};
}

snug_stats to_public(const snug::Stats& stats, std::size_t struct_size) {
  return {
      .struct_size = struct_size,
      .all = usage_of(stats, [](const auto& c) { return c.all; }),
      .small = usage_of(stats, [](const auto& c) { return c.by_zone[snug::Zone::small]; }),
      .large = usage_of(stats, [](const auto& c) { return c.by_zone[snug::Zone::large]; }),
      .cached_bytes = stats.cached(),
      .pending_bytes = stats.pending(),
      .allocations = stats.counts.allocations,
      .frees = stats.counts.frees,
      .out_of_memory = stats.counts.out_of_memory,
      .driver_calls = stats.counts.driver_calls,
  };
}

}  // namespace

const char* snug_version() {
  return SNUG_VERSION;
}

snug_status snug_default_allocator(snug_allocator** allocator) {
  return status_of([&] {
    snug_allocator*& shared = result(allocator, "allocator");
    shared = &snug::default_allocator();
  });
}

snug_status snug_create(const char* settings, snug_allocator** allocator) {
  return status_of([&] {
    snug_allocator*& created = result(allocator, "allocator");
    created = new snug_allocator(snug::parse_settings(settings != nullptr ? settings : ""));
  });
}

snug_status snug_destroy(snug_allocator* allocator) {
  return status_of([&] {
    if (allocator == nullptr) return;
    if (snug::is_default_allocator(allocator)) {
      fail(Cause::invalid_argument, "the default allocator is shared, and cannot be destroyed");
    }
    std::unique_ptr<snug_allocator>(allocator)->close();
  });
}

snug_status snug_backend(snug_allocator* allocator, const char** name) {
  return status_of([&] { required(name, "name") = runtime(allocator).backend().name(); });
}

snug_status snug_device_count(snug_allocator* allocator, int* count) {
  return status_of([&] { required(count, "count") = runtime(allocator).backend().device_count(); });
}

snug_status snug_device_memory(snug_allocator* allocator, int device, size_t* free_bytes,
                               size_t* total_bytes) {
  return status_of([&] {
    const snug::MemoryInfo info = runtime(allocator).device(device).device().memory().info();
    give_if_wanted(free_bytes, info.free);
    give_if_wanted(total_bytes, info.total);
  });
}

snug_status snug_malloc(snug_allocator* allocator, size_t size, int device, snug_stream stream,
                        void** pointer) {
  return status_of([&] {
    void*& buffer = result(pointer, "pointer");
    buffer = runtime(allocator).device(device).allocate(size, stream);
  });
}

snug_status snug_malloc_with(snug_allocator* allocator, size_t size,
                             const snug_malloc_options* options, void** pointer) {
  return status_of([&] {
    void*& buffer = result(pointer, "pointer");
    const snug_malloc_options chosen = read_options(required(options, "options"));
    buffer = runtime(allocator)
                 .device(static_cast<int>(chosen.device))
                 .allocate(size, chosen.stream, std::max<std::size_t>(chosen.alignment, 1));
  });
}

snug_status snug_free(snug_allocator* allocator, void* pointer, snug_stream stream) {
  return status_of([&] {
    if (pointer != nullptr) runtime(allocator).device_of(pointer).free(pointer, stream);
  });
}

snug_status snug_record_stream(snug_allocator* allocator, void* pointer, snug_stream stream) {
  return status_of([&] {
    if (pointer != nullptr) runtime(allocator).device_of(pointer).record_stream(pointer, stream);
  });
}

snug_status snug_attach_stream(snug_allocator* allocator, int device, snug_stream stream) {
  return status_of([&] { runtime(allocator).device(device).attach(stream); });
}

snug_status snug_detach_stream(snug_allocator* allocator, int device, snug_stream stream) {
  return status_of([&] { runtime(allocator).device(device).detach(stream); });
}

snug_status snug_trim(snug_allocator* allocator, int device, size_t keep_bytes) {
  return status_of([&] { runtime(allocator).device(device).trim(keep_bytes); });
}

snug_status snug_set_hard_limit(snug_allocator* allocator, int device, size_t bytes,
                                size_t* old_bytes) {
  return status_of(
      [&] { give_if_wanted(old_bytes, runtime(allocator).device(device).set_hard_limit(bytes)); });
}

snug_status snug_set_release_threshold(snug_allocator* allocator, int device, size_t bytes,
                                       size_t* old_bytes) {
  return status_of([&] {
    give_if_wanted(old_bytes, runtime(allocator).device(device).set_release_threshold(bytes));
  });
}

snug_status snug_add_pressure_hook(snug_allocator* allocator, snug_pressure_hook hook,
                                   void* context, uint64_t* id) {
  return status_of([&] {
    required(hook, "hook");
    const auto call = [hook, context](int device, std::size_t size) {
      hook(context, device, size);
    };
    give_if_wanted(id, runtime(allocator).hooks().add(call));
  });
}

snug_status snug_remove_pressure_hook(snug_allocator* allocator, uint64_t id) {
  return status_of([&] { runtime(allocator).hooks().remove(id); });
}

snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats) {
  return status_of([&] {
    check_struct_size(required(stats, "stats").struct_size, first_stats_size, "snug_stats");
    const std::size_t size = stats->struct_size;
    const snug_stats filled = to_public(runtime(allocator).device(device).stats(), size);
    std::memset(stats, 0, size);
    std::memcpy(stats, &filled, std::min(size, sizeof(filled)));
  });
}

snug_status snug_reset_peaks(snug_allocator* allocator, int device) {
  return status_of([&] { runtime(allocator).device(device).reset_peaks(); });
}

snug_status snug_reset_totals(snug_allocator* allocator, int device) {
  return status_of([&] { runtime(allocator).device(device).reset_totals(); });
}
