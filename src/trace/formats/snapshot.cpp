// PyTorch's memory snapshots: a list of events for each device, and the segments at the end.
#include "trace/formats/formats.hpp"
#include "trace/formats/snapshot_history.hpp"

namespace snug {
namespace {

using snapshot::DeviceHistory;
using snapshot::Fields;
using snapshot::Object;

std::vector<double> step_ends_of(Pickle& pickle, Object root) {
  StepFinder steps;
  const Object annotations = pickle.find(root, "external_annotations");
  for (const Object each : pickle.list(annotations)) {
    const Fields annotation(pickle, each, annotations, "an annotation");
    const std::optional<double> time = annotation.time();
    if (time && pickle.text(annotation["stage"]) == "END") {
      steps.note_end(pickle.text(annotation["name"]), *time);
    }
  }
  return steps.ends();
}

constexpr const char* how_to_record =
    "call torch.cuda.memory._record_memory_history() before the job allocates, and "
    "torch.cuda.memory._dump_snapshot(FILE) before history is turned off again; if it was on, "
    "raise its max_entries";

// torch.cuda.memory_snapshot() gives the segments alone.
Object segments_of(Pickle& pickle) {
  const Object root = pickle.root();
  const std::span<const Object> items = pickle.list(root);
  if (!items.empty() && pickle.find(items[0], "blocks") != Pickle::none) return root;
  const Object histories = pickle.find(root, "device_traces");
  const Object segments = pickle.find(root, "segments");
  if (pickle.type(histories) != Pickle::Type::list &&
      (histories != Pickle::none || segments == Pickle::none))
    pickle.reject(root, "the pickle is no PyTorch snapshot: it has no list named 'device_traces'");
  return segments;
}

void read_state(Pickle& pickle, SnapshotStacks& stacks, Object segments, TraceSet& traces) {
  std::map<int, DeviceHistory> devices;
  for (const Object each : pickle.list(segments)) {
    const Fields segment(pickle, each, segments, "a segment");
    const std::uint64_t number = segment.optional("device").value_or(0);
    if (number >= limits::devices) pickle.reject(each, "a segment is on device {}", number);
    const int index = static_cast<int>(number);
    devices.try_emplace(index, pickle, stacks, traces.device({.index = index}), segments)
        .first->second.add_segment(each, segment);
  }
  for (auto& [index, device] : devices) device.read_state();
  traces.warn(fmt::format(
      "the snapshot has no history, so it shows one moment, and not what the job needs at its "
      "peak; for that, {}",
      how_to_record));
}

}  // namespace

void read_snapshot(Input& input, TraceSet& traces) {
  traces.set_format("pytorch_snapshot", "PyTorch snapshot");
  Pickle pickle(input);
  if (!input.peek().empty()) {
    traces.warn(fmt::format("what follows the pickle, from byte {}, is not read", input.offset()));
  }
  const Object segments = segments_of(pickle);
  const Object root = pickle.root();
  SnapshotStacks stacks(pickle, traces.stacks());

  std::map<std::uint64_t, DeviceHistory> devices;
  const Object lists = pickle.find(root, "device_traces");
  int index = 0;
  for (const Object events : pickle.list(lists)) {
    if (pickle.type(events) != Pickle::Type::list) {
      pickle.reject(lists, "the events of device {} are not a list", index);
    }
    if (!pickle.list(events).empty()) {
      devices.try_emplace(static_cast<std::uint64_t>(index), pickle, stacks,
                          traces.device({.index = index}), events);
    }
    ++index;
  }

  for (const Object each : pickle.list(segments)) {
    const Fields segment(pickle, each, segments, "a segment");
    const auto owner = devices.find(segment.optional("device").value_or(0));
    if (owner != devices.end()) owner->second.add_segment(each, segment);
  }
  const std::vector<double> step_ends = step_ends_of(pickle, root);
  std::set<std::string> unknown_actions;
  for (auto& [number, device] : devices) device.read(step_ends, unknown_actions);
  if (!traces.has_requests()) {
    if (pickle.list(segments).empty()) {
      fail(Cause::invalid_argument,
           "{}: the snapshot has neither memory nor allocations, as when it is taken with history "
           "off; {}",
           input.name(), how_to_record);
    }
    traces.forget_devices();
    read_state(pickle, stacks, segments, traces);
  }
  for (const std::string& action : unknown_actions) {
    traces.warn(fmt::format("events with the unknown action {} are left out", action));
  }
}

}  // namespace snug
