#include "hooks/known_streams.hpp"

namespace snug::hooks {

void KnownStreams::add(StreamHandle stream, int device) {
  const std::scoped_lock lock(mutex_);
  streams_.emplace(stream, KnownStream{stream, device, std::nullopt});
}

void KnownStreams::remove(StreamHandle stream) {
  const std::scoped_lock lock(mutex_);
  const auto entry = streams_.extract(stream);
  if (entry && entry.mapped().id) ++removals_;
}

void KnownStreams::remove_all_of(int device) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(streams_, [&](const auto& each) { return each.second.device == device; });
  ++removals_;
}

std::optional<KnownStream> KnownStreams::attach(Instance& allocator, StreamHandle stream) {
  std::unique_lock lock(mutex_);
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return {};
  KnownStream known = found->second;
  if (known.id) return known;
  lock.unlock();
  known.id = allocator.backend->device(known.device).streams().identify(stream).id;
  allocator.attachments.attach(known.device, stream);
  lock.lock();
  return streams_.at(stream) = known;
}

KnownStream KnownStreams::find(Instance& allocator, StreamHandle stream) {
  if (is_special(stream)) return special(stream);
  const std::uint64_t removals = removals_;
  if (const auto known = attach(allocator, stream)) {
    recent(stream) = {*known, removals, this};
    return *known;
  }
  const Context context = vendor_.context_of(stream);
  return {stream, context.primary ? context.device : no_device, std::nullopt};
}

}  // namespace snug::hooks
