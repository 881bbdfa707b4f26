#include "backend/sim/sim_streams.hpp"

#include <algorithm>
#include <atomic>

namespace snug::sim {
namespace {

// Unlike std::thread::id, never given to a later thread.
std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> last = 0;
  thread_local const std::uint64_t number = ++last;
  return number;
}

void finish_some(Queue& queue, std::size_t kernels) {
  queue.finish_up_to(queue.finished + std::min(kernels, queue.work.size()));
}

// What the queue's next work would come after.
Points end_of(const std::shared_ptr<Queue>& queue) {
  std::erase_if(queue->after, [](const auto& at) { return at.first->finished >= at.second; });
  Points points = queue->after;
  points[queue] = queue->queued();
  return points;
}

bool has_reached(const Points& points) {
  return std::ranges::all_of(points,
                             [](const auto& at) { return at.first->finished >= at.second; });
}

}  // namespace

SimStreams::SimStreams(Model& model, int index)
    : model_(model), index_(index), default_queue_(model.new_queue(*this)) {
  default_queue_->id = default_stream_id;
}

StreamIdentity SimStreams::identify(StreamHandle stream) {
  const auto lock = model_.enter(Call::identify);
  const Queue& found = *queue(stream);
  if (!model_.options.stream_ids && stream != nullptr && stream != per_thread_stream()) {
    // Handles are far above the ids that are counted up.
    const auto device = static_cast<StreamId>(static_cast<SimStreams*>(found.device)->index_);
    return {.id = (to_address(stream) + device) << 32,
            .capturing = found.capturing,
            .recyclable = true};
  }
  return {.id = found.capturing ? default_stream_id : found.id,
          .capturing = found.capturing,
          .per_thread = stream == per_thread_stream()};
}

Streams& SimStreams::owner(StreamHandle stream) {
  const auto lock = model_.enter(Call::identify);
  model_.require(!queue(stream)->capturing, "query of a capturing stream");
  return *queue(stream)->device;
}

// Hands out the lowest free handle, so that handles are recycled at once.
StreamHandle SimStreams::create_stream() {
  const auto lock = model_.enter(Call::create_stream);
  constexpr Address spacing = 0x100;
  Address handle = spacing;
  while (model_.handles.contains(handle)) handle += spacing;
  model_.handles.emplace(handle, model_.new_queue(*this));
  return to_pointer(handle);
}

void SimStreams::destroy_stream(StreamHandle stream) {
  const auto lock = model_.enter(Call::destroy_stream);
  model_.require(model_.handles.erase(to_address(stream)) == 1, "use of a destroyed stream");
}

EventHandle SimStreams::create_event() {
  const auto lock = model_.enter(Call::create_event);
  return events_.emplace(EventHandle{++model_.last_id}, Points{}).first->first;
}

void SimStreams::destroy_event(EventHandle event) {
  const auto lock = model_.enter(Call::destroy_event);
  points(event);
  events_.erase(event);
  waited_for_.erase(event);
}

bool SimStreams::in_capture(StreamHandle stream) {
  return identify(stream).capturing;
}

void SimStreams::record(EventHandle event, StreamHandle stream) {
  const auto lock = model_.enter(Call::record);
  const auto& target = queue(stream);
  model_.require(target->device == this, "event recorded on another device's stream");
  model_.require(!target->capturing, "event recorded on a capturing stream");
  points(event) = end_of(target);
  waited_for_.erase(event);
}

Points SimStreams::all_work() {
  Points all;
  for (const auto& each : model_.queues) {
    if (each->device != this) continue;
    model_.require(!each->capturing, "wait on a device that is capturing");
    if (!each->work.empty()) all.emplace(each, each->queued());
  }
  return all;
}

void SimStreams::record_device(EventHandle event) {
  if (try_record_device(event)) return;
  const std::scoped_lock lock(model_.mutex);
  block_until(points(event) = all_work());
}

bool SimStreams::try_record_device(EventHandle event) {
  const auto lock = model_.enter(Call::record_device);
  if (!has_reached(device_wait_)) return false;
  points(event) = all_work();
  if (model_.options.device_events) return true;
  device_wait_ = points(event);
  waited_for_.insert(event);
  return true;
}

void SimStreams::finish_stand_in(EventHandle event) {
  const std::scoped_lock lock(model_.mutex);
  if (waited_for_.contains(event)) block_until(points(event));
}

void SimStreams::finish_stand_ins() {
  const std::scoped_lock lock(model_.mutex);
  block_until(device_wait_);
}

bool SimStreams::finish_stand_ins_by(Deadline /*deadline*/) {
  const std::scoped_lock lock(model_.mutex);
  return wait_unless_stalled(device_wait_);
}

bool SimStreams::query(EventHandle event) {
  const auto lock = model_.enter(Call::query);
  return has_reached(points(event));
}

void SimStreams::wait_for(const Points& points) {
  for (const auto& [queue, position] : points) {
    if (position <= queue->finished) continue;
    model_.clock.wait_until(queue->work.at(position - queue->finished - 1).ends_at);
    queue->finish_up_to(position);
  }
}

void SimStreams::block_until(const Points& points) {
  if (!has_reached(points)) ++model_.stalls;
  wait_for(points);
}

void SimStreams::wait(EventHandle event) {
  const auto lock = model_.enter(Call::wait);
  block_until(points(event));
}

bool SimStreams::wait_until(EventHandle event, Deadline /*deadline*/) {
  const auto lock = model_.enter(Call::wait_until);
  return wait_unless_stalled(points(event));
}

bool SimStreams::wait_unless_stalled(const Points& points) {
  const auto stalls = [](const auto& at) {
    return at.first->stalled && at.first->finished < at.second;
  };
  if (std::ranges::any_of(points, stalls)) return false;
  wait_for(points);
  return true;
}

void SimStreams::order_after(StreamHandle stream, EventHandle event) {
  const auto lock = model_.enter(Call::order_after);
  const auto& own = queue(stream);
  model_.require(!own->capturing, "wait on a capturing stream");
  auto* home = this;
  for (const auto& each : model_.queues) {
    auto* device = static_cast<SimStreams*>(each->device);
    if (device->events_.contains(event)) home = device;
  }
  model_.require(!home->waited_for_.contains(event) || has_reached(home->points(event)),
                 "stream ordered after an event that the driver never recorded");
  for (const auto& [other, position] : home->points(event)) {
    if (other != own) own->after[other] = std::max(own->after[other], position);
  }
}

void SimStreams::synchronize(StreamHandle stream) {
  const auto lock = model_.enter(Call::wait);
  model_.require(!queue(stream)->capturing, "wait on a capturing stream");
  block_until(end_of(queue(stream)));
}

std::chrono::nanoseconds SimStreams::clock() {
  const std::scoped_lock lock(model_.mutex);
  return model_.clock.now();
}

void SimStreams::enqueue(StreamHandle stream, Work work, Traffic traffic) {
  const std::scoped_lock lock(model_.mutex);
  Queue& own = *queue(stream);
  Clock& clock = model_.clock;
  const Clock::Time start =
      own.work.empty() ? clock.now() : std::max(clock.now(), own.work.back().ends_at);
  work.ends_at = std::max({start + Clock::cost(Clock::on_device, work.size),
                           clock.cross(Clock::Direction::to_host, start, traffic.to_host),
                           clock.cross(Clock::Direction::to_device, start, traffic.to_device)});
  work.after = own.after;
  own.work.push_back(std::move(work));
}

bool SimStreams::may_start_next(StreamHandle stream) {
  const std::scoped_lock lock(model_.mutex);
  return has_reached(queue(stream)->work.at(0).after);
}

void SimStreams::require_exclusive(StreamHandle stream, const std::vector<Extent>& extents) {
  const std::scoped_lock lock(model_.mutex);
  require_ordered(end_of(queue(stream)), extents);
}

void SimStreams::require_idle(const std::vector<Extent>& extents) {
  const std::scoped_lock lock(model_.mutex);
  require_ordered({}, extents);
}

void SimStreams::require_ordered(const Points& before, const std::vector<Extent>& extents) {
  for (const auto& other : model_.queues) {
    const auto ordered = before.find(other);
    const std::uint64_t first = ordered == before.end() ? 0 : ordered->second;
    for (auto i = minus_or_zero(first, other->finished); i < other->work.size(); ++i) {
      const std::vector<Extent>& used = other->work[i].extents;
      model_.require(std::ranges::find_first_of(used, extents, &Extent::overlaps) == used.end(),
                     "memory reused while another stream uses it");
    }
  }
}

void SimStreams::finish(StreamHandle stream, std::size_t kernels) {
  const std::scoped_lock lock(model_.mutex);
  finish_some(*queue(stream), kernels);
}

void SimStreams::finish_all(std::size_t kernels) {
  const std::scoped_lock lock(model_.mutex);
  for (const auto& each : model_.queues) {
    if (each->device == this) finish_some(*each, kernels);
  }
}

void SimStreams::set_stalled(StreamHandle stream, bool stalled) {
  const std::scoped_lock lock(model_.mutex);
  queue(stream)->stalled = stalled;
}

void SimStreams::set_capturing(StreamHandle stream, bool capturing) {
  const std::scoped_lock lock(model_.mutex);
  queue(stream)->capturing = capturing;
}

std::size_t SimStreams::event_count() {
  const std::scoped_lock lock(model_.mutex);
  return events_.size();
}

const std::shared_ptr<Queue>& SimStreams::queue(StreamHandle stream) {
  if (stream == nullptr) return default_queue_;
  if (stream == per_thread_stream()) {
    auto& mine = thread_queues_[thread_number()];
    if (!mine) mine = model_.new_queue(*this);
    return mine;
  }
  const auto found = model_.handles.find(to_address(stream));
  model_.require(found != model_.handles.end(), "use of a destroyed stream");
  return found->second;
}

Points& SimStreams::points(EventHandle event) {
  const auto found = events_.find(event);
  model_.require(found != events_.end(), "use of a destroyed event");
  return found->second;
}

}  // namespace snug::sim
