#include "features/streams/attachments.hpp"

namespace snug {

Attachment attach(LockedHeap& locked, StreamHandle stream) {
  Streams& streams = locked.device().streams();
  const Stream given = identify_real(streams, stream, "attach");
  if (given.per_thread) {
    fail(Cause::invalid_argument,
         "cannot attach the per-thread default stream: it is another stream on each thread");
  }
  Streams& owner = stream == nullptr ? streams : streams.owner(stream);
  const Attachment attachment{{given.id, &owner}, stream, given.recyclable};
  HeapLock(locked)->order.attach(attachment);
  return attachment;
}

void detach(const HeapLock& heap, StreamHandle stream, bool fence) {
  const std::optional<Attachment> detached = heap->order.streams.detach(stream);
  if (!detached) return;
  const StreamName& name = detached->name;
  // From now on the id may pass to another stream, so nothing may be left that counts on it.
  if (detached->recyclable) {
    heap->pending.stop_counting_on(name);
    heap->live.table.for_each([&](Block& block) {
      if (block.stream == name.id) block.recyclable = true;
    });
  }
  if (fence && name.device->identify(stream).id == name.id) {
    heap->order.fence(heap->order.streams.find(name.id), stream);
  }
}

void Attachments::attach(int index, StreamHandle stream) {
  LockedHeap& main = runtime_.heaps.at(index);
  const std::scoped_lock lock(runtime_.heaps.mutex());
  const Attachment attachment = snug::attach(main, stream);
  if (attachment.name.id == default_stream_id) return;
  undo_on_failure(
      [&] {
        std::erase_if(all_, [&](const Attachment& each) {
          return each.handle == stream || each.name == attachment.name;
        });
        all_.push_back(attachment);
        for (const auto& heap : runtime_.heaps.all()) HeapLock(*heap)->order.attach(attachment);
      },
      [&] { detach_everywhere(stream); });
}

void Attachments::detach(int index, StreamHandle stream) {
  if (runtime_.lifecycle.phase >= Phase::stuck || stream == nullptr || stream == any_stream())
    return;
  runtime_.heaps.check_device(index);
  const std::scoped_lock lock(runtime_.heaps.mutex());
  auto found = std::ranges::find(all_, stream, &Attachment::handle);
  if (found == all_.end() && !all_.empty() && runtime_.backend->streams_have_copies() &&
      runtime_.lifecycle.may_call_driver()) {
    const StreamId id = all_.front().name.device->identify(stream).id;
    found = std::ranges::find(all_, id, [](const Attachment& each) { return each.name.id; });
  }
  if (found != all_.end()) detach_everywhere(found->handle);
}

void Attachments::detach_everywhere(StreamHandle stream) {
  std::erase_if(all_, [&](const Attachment& each) { return each.handle == stream; });
  runtime_.heaps.on_every_heap([&](const HeapLock& heap) {
    snug::detach(heap, stream, runtime_.lifecycle.may_call_driver());
  });
}

bool Attachments::any_capturing() const {
  return std::ranges::any_of(
      all_, [](const Attachment& each) { return each.name.device->in_capture(each.handle); });
}

void Attachments::sighted(const Sighting& sighting) {
  if (sighting.what != Sighting::What::context_ends) return;
  const std::scoped_lock lock(runtime_.heaps.mutex());
  for_each_despite_errors(std::vector(all_), [&](const Attachment& each) {
    if (each.name.device == &runtime_.backend->device(sighting.device).streams()) {
      detach_everywhere(each.handle);
    }
  });
}

void Attachments::heap_started(LockedHeap& heap) {
  for (const Attachment& each : all_) HeapLock(heap)->order.attach(each);
}

}  // namespace snug
