#include "api/handle.hpp"

#include <pthread.h>

#include "backend/registry.hpp"
#include "base/check.hpp"
#include "features/summary/summary.hpp"

namespace snug {
namespace {

std::atomic<Handles*> made = nullptr;
std::mutex making;                     // Guards the next, and the step from null above.
const Settings* configured = nullptr;  // Not an object, whose destructor would run at exit.

// A thread that was making the allocator is gone in the child, which then makes its own.
[[gnu::constructor]] void free_the_lock_in_children() {
  SNUG_CHECK(pthread_atfork(nullptr, nullptr, [] { std::construct_at(&making); }) == 0);
}

Settings default_settings() {
  return configured != nullptr ? *configured : settings_from_environment();
}

}  // namespace

Handles::Handles(const Settings& settings) : Handles(open_backend(settings.backend), settings) {}

Handles::Handles(std::shared_ptr<Backend> backend, const Settings& settings)
    : runtime(std::move(backend), settings) {
  for (const Kind kind : kinds) {
    for (const bool for_host : {false, true}) handle(kind, for_host) = {this, kind, for_host};
  }
  if (!settings.oom_dump.empty()) runtime.dumps.start(settings.oom_dump);
  if (!settings.record.empty()) {
    runtime.recording.start(settings.record, recording::Recording::Creation::on_first_request);
  }
}

Handles& default_allocator() {
  if (Handles* handles = made.load(std::memory_order_acquire)) return *handles;
  const std::scoped_lock lock(making);
  if (made != nullptr) return *made;
  auto* handles = new Handles(default_settings());
  Instance& runtime = handles->runtime;
  if (runtime.spilling.is_on() && runtime.backend->name() == std::string_view("cuda"))
    spilling_allocator = &runtime;
  if (summary::is_asked_for()) summary::print_at_sigterm(runtime);
  return *(made = handles);
}

Handles* default_allocator_if_made() {
  return made.load(std::memory_order_acquire);
}

bool is_default_allocator(const Handles& handles) {
  return &handles == made;
}

void configure_default_allocator(std::string_view settings) {
  const std::scoped_lock lock(making);
  const Settings chosen = parse_settings(settings, default_settings());
  if (made != nullptr) {
    fail(
        Cause::invalid_argument,
        "the default allocator is set up already; configure it before its first use, or change its "
        "limits with their setters");
  }
  // With nothing to add, SNUGALLOC_CONF is still read on first use.
  if (settings.empty()) return;
  delete std::exchange(configured, new Settings(chosen));
}

}  // namespace snug
