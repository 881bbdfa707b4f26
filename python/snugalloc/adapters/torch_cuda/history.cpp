#include "history.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>

namespace snug::torch_cuda {
namespace {

using caching::RecordContext;
using caching::TraceEntry;

thread_local const History::Scope* innermost_scope = nullptr;

// By snug_event_type.
constexpr std::array actions{TraceEntry::ALLOC,          TraceEntry::FREE_REQUESTED,
                             TraceEntry::FREE_COMPLETED, TraceEntry::SEGMENT_MAP,
                             TraceEntry::SEGMENT_UNMAP,  TraceEntry::SEGMENT_ALLOC,
                             TraceEntry::SEGMENT_FREE};

// Made on a thread's first need and never destroyed, since tensors are freed as threads end.
struct Labels {
  std::vector<std::string> compile_contexts;
  std::string user_metadata;
};
thread_local Labels* labels = nullptr;

Labels& own_labels() {
  if (labels == nullptr) labels = new Labels();
  return *labels;
}

}  // namespace

History::History(Pools& pools) : pools_(pools) {
  // A child's frees must not wait for the mutex, which a thread of its parent may have held.
  TORCH_CHECK(pthread_atfork(nullptr, nullptr, [] { has_leftovers = false; }) == 0,
              "snugalloc: cannot register a fork handler");
}

History::Scope::Scope(const History& history, RecordContext level, cudaStream_t stream)
    : stream_(stream), outer_(innermost_scope) {
  const caching::CreateContextFn gather = history.gather_;
  if (gather != nullptr && history.when_ >= level) context_ = gather();
  innermost_scope = this;
}

History::Scope::~Scope() {
  innermost_scope = outer_;
}

std::vector<std::string>& History::compile_contexts() {
  return own_labels().compile_contexts;
}

std::string& History::user_metadata() {
  return own_labels().user_metadata;
}

void History::configure(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                        RecordContext when, bool clear, std::set<TraceEntry::Action> skipped) {
  {
    const std::scoped_lock lock(mutex_);
    enabled_ = enabled;
    gather_ = enabled ? gather : nullptr;
    when_ = enabled ? when : RecordContext::NEVER;
    most_entries_ = std::max<size_t>(most_entries, 1);
    skipped_ = std::move(skipped);
    if (clear || !enabled) {
      entries_.clear();
      annotations_.clear();
    }
    // As in PyTorch, a tensor keeps its call stack. The frees of other buffers will not be seen.
    if (!enabled) {
      std::erase_if(births_,
                    [](const auto& each) { return each.second.freed || !each.second.context; });
    }
    has_leftovers = !enabled && !births_.empty();
  }
  update_watching();
}

void History::add_tracker(caching::AllocatorTraceTracker tracker) {
  {
    const std::scoped_lock lock(mutex_);
    trackers_.push_back(std::move(tracker));
  }
  update_watching();
}

void History::update_watching() {
  {
    const std::scoped_lock watching(watch_mutex_);
    {
      const std::scoped_lock lock(mutex_);
      wanted_ = enabled_ || !trackers_.empty();
    }
    for (; !wanted_ && !watched_.empty(); watched_.erase(watched_.begin())) {
      check(snug_remove_observer(device_heap(), *watched_.begin(), on_event, this));
    }
  }
  for (const c10::DeviceIndex device : started_devices()) watch(device);
}

void History::watch(c10::DeviceIndex device) {
  const std::scoped_lock lock(watch_mutex_);
  if (!wanted_ || watched_.contains(device)) return;
  check(snug_add_observer(device_heap(), device, on_event, this));
  watched_.insert(device);
}

void History::on_event(void* history, const snug_event* event) noexcept {
  warn_on_failure([&] { static_cast<History*>(history)->observe(*event); });
}

void History::observe(const snug_event& event) {
  if (static_cast<size_t>(event.type) >= actions.size()) return;
  const Scope* scope = innermost_scope;
  const PoolId pool = pools_.id_of(event.pool);
  const std::scoped_lock lock(mutex_);
  // Pages belong to no stream, and the viewer joins segments only if they have the same one.
  Birth shown{scope != nullptr ? scope->context_ : nullptr, nullptr};
  if (event.requested > 0 && event.stream != SNUG_STREAM_ANY) shown.stream = event.stream;
  if (event.type == SNUG_EVENT_ALLOCATED) {
    if (scope != nullptr) shown.stream = scope->stream_;
    if (enabled_) births_[event.address] = shown;
  } else if (const auto birth = births_.find(event.address);
             event.requested > 0 && birth != births_.end()) {
    shown.stream = birth->second.stream;
    if (!shown.context) shown.context = birth->second.context;
    birth->second.freed = true;
    if (event.type == SNUG_EVENT_CACHED) births_.erase(birth);
  }
  append({actions.at(static_cast<size_t>(event.type)), static_cast<c10::DeviceIndex>(event.device),
          reinterpret_cast<size_t>(event.address),
          event.requested > 0 ? event.requested : event.size,
          static_cast<cudaStream_t>(shown.stream), pool, c10::getApproximateTime(),
          std::move(shown.context)});
}

void History::add(TraceEntry::Action action, c10::DeviceIndex device, size_t address, size_t size,
                  cudaStream_t stream, const std::optional<std::string>& metadata) {
  if (!wanted()) return;
  const Scope scope(*this, RecordContext::ALLOC);
  const std::scoped_lock lock(mutex_);
  append({action, device, address, size, stream, {0, 0}, c10::getApproximateTime(), scope.context_},
         metadata);
}

void History::append(TraceEntry entry,
                     [[maybe_unused]] const std::optional<std::string>& metadata) {
  if (when_ < RecordContext::ALLOC) entry.context_ = nullptr;
  const bool compiling = labels != nullptr && !labels->compile_contexts.empty();
  entry.compile_context_ = compiling ? labels->compile_contexts.back() : "N/A";
#if SNUG_TORCH_SINCE(10)
  entry.user_metadata_ = metadata.value_or(labels != nullptr ? labels->user_metadata : "");
#endif
  for (const auto& tracker : trackers_) tracker(entry);
  if (!enabled_ || skipped_.contains(entry.action_)) return;
  std::deque<TraceEntry>& entries = entries_[entry.device_];
  entries.push_back(std::move(entry));
  while (entries.size() > most_entries_) entries.pop_front();
}

void History::annotate(const std::vector<std::pair<std::string, std::string>>& metadata) {
  if (!enabled_) return;
  Annotation entry(c10::cuda::current_device(), c10::getApproximateTime());
  for (const auto& [name, value] : metadata) entry.recordUserMetadata(name, value);
  const std::scoped_lock lock(mutex_);
  annotations_.push_back(std::move(entry));
  while (annotations_.size() > most_entries_) annotations_.pop_front();
}

Context History::context_of(const void* buffer) {
  const std::scoped_lock lock(mutex_);
  const auto birth = births_.find(buffer);
  return birth != births_.end() ? birth->second.context : nullptr;
}

void History::forget_leftover(const void* buffer) {
  Context context;  // Its destructor runs without the lock.
  const std::scoped_lock lock(mutex_);
  if (enabled_) return;
  if (auto birth = births_.extract(buffer)) context = std::move(birth.mapped().context);
  has_leftovers = !births_.empty();
}

void* History::stream_of(const void* buffer) {
  const std::scoped_lock lock(mutex_);
  const auto birth = births_.find(buffer);
  return birth != births_.end() ? birth->second.stream : nullptr;
}

void History::copy_to(caching::SnapshotInfo& snapshot) {
  const std::scoped_lock lock(mutex_);
  const auto to_nanoseconds = clock_.makeConverter();
  const auto copy = [&](const auto& from, auto& to) {
    to.assign(from.begin(), from.end());
    for (auto& entry : to) entry.time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
  };
  for (const auto& [device, entries] : entries_) {
    copy(entries, snapshot.device_traces.at(static_cast<size_t>(device)));
  }
  copy(annotations_, snapshot.external_annotations);
}

}  // namespace snug::torch_cuda
