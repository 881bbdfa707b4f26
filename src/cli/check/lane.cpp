#include "cli/check/lane.hpp"

#include "cli/check/checks.hpp"

namespace snug::cli::check {
namespace {

// Eight processes that start a driver at once wait for each other.
constexpr std::chrono::seconds time_to_start(15);

}  // namespace

bool Lane::advance() {
  const Stop out_of_time(Outcome::unchecked, "the minute was over");
  while (results.size() < tasks_.size()) {
    if (Clock::now() >= end_ && !child_) {
      give_up(out_of_time);
      break;
    }
    if (!child_) {
      child_.emplace([this] { work(); });
      hung_at_ = Clock::now() + time_to_start + tasks_[results.size()].limit;
    }
    // The first task starts the device, which may be slow without being broken.
    const bool may_hang = hung_at_ <= end_ && !tasks_[results.size()].is_needed;
    const Stop hung(Outcome::failed, "it hung, and its process was killed");
    const std::optional<Json> message =
        may_hang ? child_->poll(hung_at_, hung) : child_->poll(end_, out_of_time);
    if (!message) return true;
    take(*message, child_->take_output());
    // Its late message would be taken for the next task's.
    if (*message == message_of(out_of_time)) child_.reset();
  }
  child_.reset();
  return false;
}

void Lane::take(const Json& message, std::string output) {
  const Task& task = tasks_[results.size()];
  const Outcome outcome = results.emplace_back(result_of(task, message, std::move(output))).outcome;
  device.update(message.value("device", Json::object()));
  if (outcome == Outcome::failed) child_.reset();
  if (task.is_needed && outcome != Outcome::passed)
    give_up(Stop(Outcome::unchecked, "'{}' did not pass", task.name));
  if (results.size() < tasks_.size()) hung_at_ = Clock::now() + tasks_[results.size()].limit;
}

void Lane::give_up(const Stop& why) {
  while (results.size() < tasks_.size())
    results.push_back(result_of(tasks_[results.size()], message_of(why)));
}

// In the child. It ends by being killed, so a driver that has failed is never called again.
void Lane::work() const {
  const auto remaining = std::span(tasks_).subspan(results.size());
  Bench bench(backend_);
  if (std::ranges::any_of(remaining, &Task::needs_partner))
    bench.partner.emplace([this] { be_sharing_partner(backend_); });
  for (const Task& task : remaining) {
    Json described = Json::object();
    Json message = outcome_of([&] { return task.run(bench, described); });
    if (task.needs_partner) bench.partner.reset();
    if (message["outcome"] != Json(Outcome::failed)) {
      const Json closing = outcome_of([&] { return bench.close(), ""; });
      if (closing["outcome"] != Json(Outcome::passed)) message = closing;
    }
    message["device"] = described;
    tell_parent(message);
    if (message["outcome"] == Json(Outcome::failed)) break;
  }
  hear_parent();
  _exit(0);
}

void finish(std::list<Lane>& lanes) {
  for (bool busy = true; busy; pause_briefly()) {
    busy = false;
    for (Lane& lane : lanes) busy = lane.advance() || busy;
  }
}

}  // namespace snug::cli::check
