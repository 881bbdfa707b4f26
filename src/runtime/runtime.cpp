#include "runtime/runtime.hpp"
#include "runtime/identify.hpp"

namespace snug {

Runtime::Runtime(std::shared_ptr<Backend> opened, Settings chosen)
    : backend(std::move(opened)),
      settings(std::move(chosen)),
      heaps(*backend, settings, lifecycle, {book, pools_, reclaimer_},
            [this](LockedHeap& heap) {
              worker_.set_period(time_between_looks(idle_reclaim_));
              for (Feature* feature : features_) feature->heap_started(heap);
            }),
      worker_([this] { work(); }) {}

void Runtime::open(std::vector<Feature*> features) {
  features_ = std::move(features);
  listen(*this);
}

void Runtime::close() {
  stop_listening(*this);
  worker_.stop();
  for (Feature* feature : features_) feature->stop({});
  deferred_.drain();
  for (Feature* feature : features_) feature->close();
  for (const auto& each : heaps.all()) {
    const HeapLock heap(*each);
    heap->close();
    heap.memory().finish_releases();
  }
}

void Runtime::free_deferred(void* pointer, bool handed_over) {
  if (skips_free(pointer)) return;
  defer([this, pointer, handed_over] {
    if (skips_free(pointer)) return;
    heaps.of(pointer).free_in_background(
        pointer, handed_over ? devices_in_use(*backend) : std::vector<Streams*>());
  });
}

// The stream may be gone by the time of the free.
void Runtime::put_off_free(void* pointer, StreamHandle stream) {
  if (identify(heaps.of(pointer).device().streams(), stream).capturing) refuse_reentry();
  free_deferred(pointer, /*handed_over=*/true);
}

void Runtime::defer(DeferredFrees::Free free) {
  worker_.start();
  deferred_.push(std::move(free));
  worker_.wake();
}

std::chrono::milliseconds Runtime::set_idle_reclaim(std::chrono::milliseconds period) {
  lifecycle.refuse_if_forked();
  const std::scoped_lock lock(heaps.mutex());
  if (!heaps.all().empty()) worker_.set_period(time_between_looks(period));
  return idle_reclaim_.exchange(period);
}

void Runtime::work() {
  deferred_.drain();
  const std::chrono::milliseconds period = idle_reclaim_;
  const Moment now = Moment::clock::now();
  // Deferred frees wake the worker too.
  if (period.count() == 0 || now - looked_at_ < time_between_looks(period) / 2) return;
  looked_at_ = now;
  for_each_despite_errors(heaps.started(), [&](LockedHeap* heap) {
    if (lifecycle.may_call_driver()) reclaim_unused(*heap, Moment::clock::now(), period);
  });
}

// With a driver, the child may use nothing, so the fork need not wait for locks that are held
// through driver calls. Without one, the child gets the heaps whole, as it does malloc's.
void Runtime::before_fork() {
  if (!backend->has_driver()) {
    for (Feature* feature : features_) {
      if (std::mutex* outer = feature->locks().outer) outer->lock();
    }
    deferred_.lock();
    heaps.mutex().lock();
    for_each_lock([](auto& mutex) { mutex.lock(); });
    hooks_.before_fork();
  }
  worker_.before_fork();
}

void Runtime::after_fork(bool in_child) {
  worker_.after_fork(in_child);
  for (Feature* feature : features_) {
    if (in_child) feature->forked();
  }
  if (!backend->has_driver()) {
    if (in_child) book.forget_readers();
    hooks_.after_fork(in_child);
    for_each_lock([](auto& mutex) { mutex.unlock(); });
    heaps.mutex().unlock();
    deferred_.unlock();
    for (Feature* feature : features_) {
      if (std::mutex* outer = feature->locks().outer) outer->unlock();
    }
  } else if (in_child) {
    lifecycle.phase = Phase::forked;
    heaps.hide_all();
  }
}

// Those that come after the registry's.
template <typename Step>
void Runtime::for_each_lock(const Step& step) {
  for (const auto& heap : heaps.all()) step(heap->mutex());
  for (Feature* feature : features_) {
    if (std::mutex* inner = feature->locks().inner) step(*inner);
  }
  step(pools_.mutex());
}

void Runtime::at_exit() {
  for (Feature* feature : features_) report_on_failure([&] { feature->at_exit(); });
  std::atomic<Phase>& phase = lifecycle.phase;
  Phase running = Phase::running;
  if (backend->has_driver()) phase.compare_exchange_strong(running, Phase::exiting);
  // The driver may keep the worker waiting for a kernel that only the exit will end.
  constexpr std::chrono::seconds patience(5);
  if (!worker_.stop(backend->has_driver() ? std::optional(patience) : std::nullopt))
    phase = Phase::stuck;
  for (Feature* feature : features_) {
    if (phase != Phase::forked && !feature->stop(patience)) phase = Phase::stuck;
  }
}

void Runtime::sighted(const Sighting& sighting) {
  if (sighting.backend != backend->name() || !lifecycle.may_call_driver()) return;
  bool concerned = true;
  if (sighting.what == Sighting::What::context_ends) {
    report_on_failure([&] { concerned = backend->in_use(sighting.device); });
  }
  if (!concerned) return;
  for_each_despite_errors(features_, [&](Feature* feature) { feature->sighted(sighting); });
}

void Runtime::after_exit() {
  if (settings.debug && lifecycle.phase < Phase::stuck) deferred_.drain();
  for (Feature* feature : features_) feature->after_exit();
}

}  // namespace snug
