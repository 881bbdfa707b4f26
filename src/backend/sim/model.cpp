#include "backend/sim/model.hpp"

#include <algorithm>

namespace snug::sim {

std::unique_lock<std::mutex> Model::enter(Call call) {
  std::unique_lock lock(mutex);
  const std::uint64_t count = calls.at(static_cast<std::size_t>(call))++;
  const auto due = std::ranges::find_if(
      injections, [&](const Injection& each) { return each.call == call && each.at == count; });
  if (due != injections.end()) {
    const Cause cause = due->cause;
    injections.erase(due);
    fail(cause, "sim: injected failure");
  }
  return lock;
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

}  // namespace snug::sim
