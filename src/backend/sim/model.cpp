#include "backend/sim/model.hpp"

#include <algorithm>

namespace snug::sim {

std::unique_lock<DriverLock> Model::enter(Call call) {
  std::unique_lock lock(mutex);
  ++calls.at(static_cast<std::size_t>(call));
  std::optional<Cause> cause;
  for (auto it = injections.begin(); it != injections.end();) {
    if (it->call.value_or(call) == call && it->after-- == 0) {
      cause = it->cause;
      it = injections.erase(it);
    } else {
      ++it;
    }
  }
  if (!cause) return lock;
  failed.push_back(call);
  fail(*cause, "sim: injected failure");
}

void Model::require(bool kept, const char* rule) {
  if (kept) return;
  violations.emplace_back(rule);
  fail(Cause::driver, "sim: {}", rule);
}

std::shared_ptr<Queue> Model::new_queue(Streams& device) {
  std::erase_if(queues, [](const auto& old) { return old.use_count() == 1 && old->work.empty(); });
  auto queue = std::make_shared<Queue>();
  queue->id = ++last_id;
  queue->device = &device;
  queues.push_back(queue);
  return queue;
}

bool Model::any_mapped(Address address, std::size_t size) const {
  const auto next = mappings.lower_bound(address + size);
  return next != mappings.begin() &&
         std::prev(next)->first + std::prev(next)->second.size > address;
}

std::optional<Origin> Model::origin_of(Address address) const {
  if (any_mapped(address, 1)) {
    const auto& [start, mapping] = *std::prev(mappings.upper_bound(address));
    return Origin{mapping.kind, mapping.device, mapping.plain ? Span{start, mapping.size} : Span{}};
  }
  for (const auto& [start, origin] : registered) {
    if (origin.bounds.contains({address, 1})) return origin;
  }
  return {};
}

std::vector<Extent> Model::resolve(Address address, std::size_t size, std::optional<int> device) {
  std::vector<Extent> extents;
  for (const Address end = address + size; address < end;) {
    require(any_mapped(address, 1), "use of unmapped memory");
    const auto& [start, mapping] = *std::prev(mappings.upper_bound(address));
    const int user = device.value_or(mapping.device);
    require(mapping.kind != Kind::device || mapping.accessors.contains(user) ||
                (mapping.plain && peers.contains({user, mapping.device})),
            "use of a mapping without access");
    const Address stop = std::min(end, start + mapping.size);
    require(!mapping.plain || stop == end, "use beyond one allocation");
    extents.push_back({mapping.page, address - start, stop - start});
    address = stop;
  }
  return extents;
}

std::size_t Model::host_bytes(const std::vector<Extent>& extents) const {
  std::size_t bytes = 0;
  for (const Extent& extent : extents) {
    if (pages.at(extent.page).on_host) bytes += extent.end - extent.begin;
  }
  return bytes;
}

void Model::require_unused(Span span) {
  for (const auto& queue : queues) {
    for (const Work& work : queue->work) {
      if (!span.overlaps({work.address, work.size})) continue;
      const std::string rule =
          fmt::format("unmap of memory that queued work uses at {:#x}", work.address);
      require(false, rule.c_str());
    }
  }
}

void Model::note_wait_for_all() {
  if (!std::ranges::all_of(queues, [](const auto& queue) { return queue->work.empty(); })) ++stalls;
}

}  // namespace snug::sim
