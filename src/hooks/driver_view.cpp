#include "hooks/driver_view.hpp"

#include "api/handle.hpp"
#include "base/text.hpp"
#include "hooks/cuda_vendor.hpp"
#include "hooks/spilling/launches.hpp"
#include "hooks/summary.hpp"
#include "runtime/stream_watcher.hpp"

namespace snug::hooks {
namespace {

bool wants_all() {
  const char* level = std::getenv("SNUGALLOC_HOOKS");
  if (level == nullptr || *level == 0) return false;
  if (level == std::string_view("all")) return true;
  fail(Cause::invalid_argument, "SNUGALLOC_HOOKS is {}; set it to 'all', or leave it unset",
       quote(level));
}

void say_not_serving(const std::exception& reason) {
  std::fprintf(stderr, "snugalloc: this process's allocations go to the driver: %s\n",
               reason.what());
}

}  // namespace

// With no lock, since the call may come from under the loader's.
DriverView* DriverView::make(Api api) {
  static std::array<std::atomic<bool>, 2> failed{};
  const auto index = static_cast<std::size_t>(api);
  // A pool's own function runs under a lock that the announcement needs.
  if (failed.at(index) || Callout::within_any()) return nullptr;
  try {
    std::unique_ptr<DriverView> made(new DriverView(
        api == Api::hip ? open_hip_vendor() : std::make_unique<CudaVendor>(), wants_all()));
    SNUG_CHECK(pthread_atfork(nullptr, nullptr, [] { forked = true; }) == 0);
    DriverView* first = nullptr;
    if (!views.at(index).compare_exchange_strong(first, made.get())) return first;
    DriverView& view = *made.release();
    if (!snug_hooks_table.bypassed) announce({Sighting::What::watching, view.vendor->backend()});

    stream_watcher = watch_stream;
    print_summary_at_exit_if_asked(api);
  } catch (const std::exception& error) {
    if (!failed.at(index).exchange(true)) say_not_serving(error);
  }
  return views.at(index);
}

void DriverView::watch_stream(const AddressBook& book, StreamHandle stream) {
  if (forked) return;
  for (DriverView* view : views) {
    Instance* allocator = view != nullptr ? view->usable_allocator() : nullptr;
    if (allocator == nullptr || &allocator->book != &book) continue;
    if (!view->is_bypassed() && !is_special(stream)) view->streams.attach(*allocator, stream);
  }
}

Instance* DriverView::find_allocator() {
  Handles* handles = default_allocator_if_made();
  if (handles == nullptr || refused_) return nullptr;
  if (handles->runtime.backend->name() != std::string_view(vendor->backend())) return nullptr;
  if (vendor->obstacle() != nullptr) return nullptr;
  report_on_failure([&] { watch_launches(handles->runtime); });
  return allocator_ = &handles->runtime;
}

void DriverView::start_allocator() {
  if (refused_) return;
  try {
    const char* backend = default_allocator().runtime.backend->name();
    if (allocator() != nullptr) return;
    if (const char* obstacle = vendor->obstacle()) fail(Cause::unsupported, "{}", obstacle);
    fail(Cause::unsupported, "they are {}'s, and the heap is on the {} backend", vendor->backend(),
         backend);
  } catch (const std::exception& error) {
    if (!refused_.exchange(true)) say_not_serving(error);
  }
}

void DriverView::note_refusal(const Failure& failure) {
  const unsigned cause = 1U << static_cast<unsigned>(failure.cause());
  if ((causes_noted_.fetch_or(cause) & cause) == 0) report(failure);
}

void DriverView::tell(Sighting::What what, int device, int peer) {
  const auto step = [sighting = Sighting{what, vendor->backend(), device, peer}] {
    announce(sighting);
  };
  allocator() != nullptr ? allocator()->now_or_later(step) : step();
}

bool DriverView::make_way(int device) {
  Instance* instance = usable_allocator();
  if (instance == nullptr) return false;
  bool released = false;
  for (LockedHeap* heap : instance->heaps.started()) {
    if (is_pinned(heap->kind()) || (device != no_device && heap->index() != device)) continue;
    const std::size_t held = heap->stats().held.all.current();
    released = make_room(*heap) || released || heap->stats().held.all.current() < held;
  }
  return released;
}

// A program that never uses the heap has the same right to it.
bool DriverView::ask_neighbours(int device, std::size_t bytes, std::size_t size) {
  if (Callout::within_any()) return false;
  Instance* instance = serving_allocator();
  if (instance == nullptr || !instance->reclaimer().ask_others) return false;
  const int count = instance->backend->device_count();
  if (device == no_device) device = count == 1 ? 0 : vendor->current().device;
  if (device < 0 || device >= count) return false;
  if (size > 0 && instance->backend->in_use(device)) {
    const std::size_t free = instance->backend->device(device).memory(Kind::device).info().free;
    bytes = std::clamp<std::size_t>(minus_or_zero(size, free), 1, max_bytes);
  }
  return instance->reclaimer().ask_others(device, bytes, /*partly=*/size == 0);
}

bool DriverView::spill_for_others(int device, std::size_t bytes) {
  Instance* instance = usable_allocator();
  if (instance == nullptr || !instance->spilling.is_on()) return false;
  watch_launches(*instance);
  if (device == no_device) device = vendor->current().device;
  return device >= 0 && device < instance->backend->device_count() &&
         instance->spilling.make_way(device, bytes);
}

}  // namespace snug::hooks
