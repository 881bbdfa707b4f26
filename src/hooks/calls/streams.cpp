// The lives of streams, and their captures.
#include "hooks/calls/calls.hpp"

namespace snug::hooks {
namespace {

// Whoever attached it: the heap must never use a dead handle.
void forget_stream(DriverView& view, StreamHandle stream) {
  view.streams.remove(stream);
  if (Instance* allocator = view.allocator()) {
    report_on_failure([&] { allocator->attachments.detach(0, stream); });
  }
  report_on_failure([&] { view.captures.end(stream); });
}

}  // namespace

Result create_stream(const Call& call, StreamHandle* stream, Word flags, Word priority) {
  const Context context = call.view.vendor->current();
  const Result result = call.pass_on_with_room(context.device, stream, flags, priority);
  if (result != success) return result;
  call.view.streams.remove(*stream);  // The last one with this handle may have gone unseen.
  if (context.primary) report_on_failure([&] { call.view.streams.add(*stream, context.device); });
  return result;
}

Result destroy_stream(const Call& call, StreamHandle stream) {
  if (is_special(stream)) return call.pass_on(stream);
  Instance* allocator = call.view.allocator();
  if (allocator == nullptr || !allocator->is_reentered()) {
    forget_stream(call.view, stream);
    return call.pass_on(stream);
  }
  allocator->now_or_later([call, stream] {
    forget_stream(call.view, stream);
    if (const Result result = call.pass_on(stream)) {
      fail(Cause::driver, "{} failed with error {}", names[index_of(call.entry)], result);
    }
  });
  return success;
}

Result begin_capture(const Call& call, StreamHandle given, Word b, Word c, Word d, Word e, Word f) {
  DriverView& view = call.view;
  StreamHandle stream = call.stream(given);
  const int device = view.vendor->state_of(stream).runs_work()
                         ? view.vendor->context_of(stream).device
                         : no_device;
  if (device == no_device) return call.pass_on(given, b, c, d, e, f);
  if (Callout::within_any())
    fail(Cause::unsupported, "cannot begin a capture in a pool's own function");
  undo_on_failure([&] { view.captures.begin(stream, device); }, [&] { view.captures.end(stream); });
  const Result result = call.pass_on(given, b, c, d, e, f);
  if (result != success) report_on_failure([&] { view.captures.end(stream); });
  return result;
}

// A call that fails may still end the capture.
Result end_capture(const Call& call, StreamHandle given, Word graph) {
  StreamHandle stream = call.stream(given);
  if (Callout::within_any())
    fail(Cause::unsupported, "cannot end a capture in a pool's own function");
  const Result result = call.pass_on(given, graph);
  if (result == success || !call.view.vendor->state_of(stream).capturing) {
    report_on_failure([&] {
      call.view.captures.end(stream);
      if (Instance* allocator = call.view.usable_allocator()) allocator->importer.sweep();
    });
  }
  return result;
}

}  // namespace snug::hooks
