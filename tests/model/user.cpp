// The part of User that sets up, checks and ends.
#include "model/user.hpp"

#include <unistd.h>

#include <filesystem>

#include "api/status.hpp"
#include "model/host_memory.hpp"

namespace snug::model {
namespace {

void draw(void* picture, const snug_event* event) {
  const host_memory::Exempt exempt;
  static_cast<Picture*>(picture)->apply(
      {static_cast<Change>(event->type), {to_address(event->address), event->size}});
}

std::size_t open_files() {
  return static_cast<std::size_t>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
}

std::string recording_path() {
  return std::filesystem::temp_directory_path() / fmt::format("snug-model-{}.snug", getpid());
}

}  // namespace

User::User(const Setup& setup)
    : setup_(setup),
      files_(open_files()),
      machine_(std::make_shared<sim::SimBackend>(setup.machine)),
      faults_(*machine_),
      handles_(std::make_unique<Handles>(machine_, setup.settings)),
      ledger_(*machine_, *handles_) {
  for (int device = 0; device < setup.machine.devices; ++device) {
    lanes_.push_back({++last_lane_, device});
    lanes_.push_back({++last_lane_, device, sim::SimStreams::per_thread_stream()});
    while (lanes_.size() % Lane::per_device != 0) {
      lanes_.push_back(
          {++last_lane_, device, machine_->device(device).streams().create_stream(), true});
    }
  }
  log("strategy {}, debug {}, stream ids {}, aliases {}", name_of(setup.settings.strategy),
      setup.settings.debug, setup.machine.stream_ids, setup.machine.traits.can_alias);
  if (setup.settings.spill) {
    log("capacity {}, spill limit {}, launches {}", setup.machine.capacity, spill_limit(),
        static_cast<int>(setup.launches));
  }
  if (setup.watched) require_ok(snug_add_observer(handle(), 0, draw, &picture_));
}

User::~User() {
  std::error_code ignored;
  if (operations_.contains("recording")) std::filesystem::remove(recording_path(), ignored);
}

snug_allocator* User::handle(Kind kind, bool for_host) {
  if (kind == Kind::device) return &handles_->handle();
  const unsigned flags = (for_host ? 0 : SNUG_STREAM_ORDERED) |
                         (kind == Kind::write_combined ? SNUG_WRITE_COMBINED : 0);
  snug_allocator* found = nullptr;
  require_ok(snug_allocator_of_kind(
      &handles_->handle(), is_pinned(kind) ? SNUG_KIND_PINNED : SNUG_KIND_MANAGED, flags, &found));
  return found;
}

void User::trim(int device, Kind kind, std::size_t keep) {
  log("trim device {} to {}", device, keep);
  require_ok(call([&] { return snug_trim(handle(kind), device, keep); }));
}

void User::look_for_unused_memory() {
  constexpr std::chrono::milliseconds period(3);  // Short, since it bounds a real wait.
  log("look for unused memory");
  looked_at_ += period / 3;
  for (LockedHeap* heap : handles_->runtime.heaps.started()) {
    const std::size_t before = heap->stats().backed();
    require_ok(call([&] { return status_of([&] { reclaim_unused(*heap, looked_at_, period); }); }));
    if (heap->stats().backed() < before) ++operations_["idle reclaim"];
  }
}

void User::set_limit(int device, Kind kind, Limit limit, std::size_t bytes) {
  constexpr std::array setters{snug_set_hard_limit, snug_set_memory_limit, snug_set_cache_limit,
                               snug_set_release_threshold, snug_set_wired_limit};
  const auto set = setters.at(static_cast<std::size_t>(limit));
  check_peaks();
  const snug_status status = call([&] { return set(handle(kind), device, bytes, nullptr); });
  machine_->device(device).memory(kind).take_peaks();
  const std::size_t held = machine_->device(device).memory(kind).outstanding().page_bytes;
  if (!worked(status, limit == Limit::hard && held > bytes)) return;
  require(limit != Limit::hard || held <= bytes, "more is held than the hard limit");
  ++operations_["limit"];
}

void User::add_pressure_hook(std::function<void()> hook) {
  hook_ = std::move(hook);
  const auto run = [](void* context, int /*device*/, std::size_t /*size*/) {
    User& user = *static_cast<User*>(context);
    if (!std::exchange(user.hook_may_run_, false)) return;
    ++user.operations_["hook"];
    user.hook_();
  };
  require_ok(call([&] { return snug_add_pressure_hook(handle(), run, this, nullptr); }));
}

void User::reset_history() {
  for (const LockedHeap* heap : handles_->runtime.heaps.started()) {
    const Counts counts = handles_->runtime.heaps.at(heap->index(), heap->kind()).stats().counts;
    operations_["loan"] += counts.loans;
    if (counts.moves_timed_out > 0) operations_["late move"] += counts.moves_timed_out;
    require_ok(snug_reset_peaks(handle(heap->kind()), heap->index()));
    require_ok(snug_reset_totals(handle(heap->kind()), heap->index()));
  }
  ledger_.reset_history();
  moves_seen_ = 0;
}

void User::start_or_stop_recording() {
  const std::string path = recording_path();
  require_ok(snug_mark_step(handle()));
  require_ok(call([&] {
    return recording_ ? snug_stop_recording(handle())
                      : snug_start_recording(handle(), path.c_str());
  }));
  recording_ = !recording_;
  ++operations_["recording"];
}

void User::check() {
  ledger_.check(asleep_ ? tag_info().saved_bytes : 0);
  check_peaks();
  Faults::require_quiet_stderr();
  if (!setup_.watched) return;
  Picture described;
  require_ok(snug_describe(handle(), 0, draw, &described));
  require(picture_.consistent() && picture_ == described, "events do not add up to the heap");
}

void User::give_everything_up() {
  if (capturing()) end_capture();
  while (!imports_.empty()) close_oldest_import();
  while (!buffers().empty()) free(buffers().back().address);
  while (!pools_.empty()) release_pool(pools_.begin()->first);
  for (const LockedHeap* heap : handles_->runtime.heaps.started()) {
    set_limit(heap->index(), heap->kind(), Limit::hard, unlimited);
  }
  if (asleep_) wake();
  for (const LockedHeap* heap : handles_->runtime.heaps.started()) {
    trim(heap->index(), heap->kind(), 0);
  }
}

void User::finish() {
  give_everything_up();
  check();
  reset_history();
  for (LockedHeap* heap : handles_->runtime.heaps.started()) {
    require(heap->stats().backed() == 0, "a heap is left with memory after a trim");
  }
  // Where launches move pages, spare host pages outlast a trim.
  if (setup_.launches == Launches::unseen)
    require(driver_has_all_back(), "the driver is left with memory after a trim");
  faults_.cancel();
  destroy();
}

bool User::driver_has_all_back() {
  for (int device = 0; device < machine_->device_count(); ++device) {
    for (const Kind kind : kinds) {
      if (machine_->device(device).memory(kind).outstanding() != sim::Outstanding()) return false;
    }
  }
  return true;
}

void User::destroy() {
  if (guest_) require_ok(snug_destroy(&guest_.release()->handle()));
  require_ok(snug_destroy(&handles_.release()->handle()));
  require(driver_has_all_back(), "memory leaked");
  std::size_t events = 0;
  for (int device = 0; device < machine_->device_count(); ++device) {
    events += machine_->device(device).streams().event_count();
  }
  for (const Lane& lane : lanes_) {
    if (lane.created) device_of(lane).streams().destroy_stream(lane.handle);
  }
  // What the driver refused to take back is its own to keep.
  require(events == faults_.strikes(sim::Call::destroy_event), "events leaked");
  require(machine_->stream_count() == faults_.strikes(sim::Call::destroy_stream), "streams leaked");
  require(open_files() == files_, "file descriptors leaked");
  require(machine_->violations().empty(), "the end broke a rule of the driver");
  Faults::require_quiet_stderr();
}

}  // namespace snug::model
