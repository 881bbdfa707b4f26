#include "features/neighbours/errands.hpp"

#include "features/neighbours/reporter.hpp"
#include "runtime/outside_memory.hpp"
#include "runtime/unasked_release.hpp"

namespace snug::neighbours {
namespace {

void trim_unasked(LockedHeap& locked) {
  const Clock::time_point deadline = Clock::now() + asking_deadline;
  for (int tries = 0; tries < tries_to_trim && Clock::now() < deadline; ++tries) {
    if (!release_unasked(locked, unlimited, deadline).is_late) break;
  }
  const HeapLock heap(locked);
  heap->observers.tell({.change = Change::trimmed});
  trim_host_pages(*heap);
}

}  // namespace

void Errands::add(const Question& question, Channel caller, const Answer& answer) {
  worker_.start();
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(waiting_, [](const Errand& each) { return each.caller.has_hung_up(); });
    if (waiting_.size() >= most_callers) return;
    waiting_.push_back({question, std::move(caller), answer});
  }
  worker_.wake();
}

void Errands::refresh_outside_pools() {
  if (!runtime_.backend->has_driver() || !OutsideMemory::of(runtime_.backend->name()).has_pools())
    return;
  wants_refresh_ = true;
  worker_.start();
  worker_.wake();
}

bool Errands::stop(std::optional<seconds> patience) {
  if (!worker_.stop(patience)) return false;
  const std::scoped_lock lock(mutex_);
  waiting_.clear();
  return true;
}

void Errands::work() {
  while (runtime_.lifecycle.may_call_driver()) {
    if (wants_refresh_.exchange(false)) OutsideMemory::of(runtime_.backend->name()).ask_pools();
    std::list<Errand> next;
    {
      const std::scoped_lock lock(mutex_);
      if (waiting_.empty()) return;
      next.splice(next.end(), waiting_, waiting_.begin());
    }
    auto& [question, caller, answer] = next.front();
    if (caller.has_hung_up()) continue;
    try {
      carry_out(question, answer);
    } catch (const std::exception& error) {
      answer.refusal = {error.what()};
    }
    answer.is_recording = recording_.is_on() ? 1 : 0;
    reply(caller, answer);
  }
}

void Errands::carry_out(const Question& question, Answer& answer) {
  if (question.verb == Question::Verb::trim) {
    trim_all(answer);
  } else if (question.verb == Question::Verb::start_recording) {
    if (!question.path.view().starts_with('/'))
      fail(Cause::invalid_argument, "the path of a recording must be absolute");
    const std::string path =
        recording_.start(question.path.view(), recording::Recording::Creation::at_once);
    answer.file_name = std::string_view(path).substr(path.rfind('/') + 1);
  } else {
    if (!recording_.is_on()) fail(Cause::invalid_argument, "it is not recording");
    recording_.finish();
  }
}

void Errands::trim_all(Answer& answer) {
  for_each_despite_errors(runtime_.heaps.started(),
                          [](LockedHeap* locked) { trim_unasked(*locked); });
  const std::uint64_t given = answer.figures.given;
  Reporter reporter(runtime_, index_, answer.identity.view());
  if (comes_true_by(Clock::now() + asking_deadline, [&] { return reporter.look_at_heaps(); }))
    answer.figures = reporter.look().figures;
  answer.figures.given = given;
}

}  // namespace snug::neighbours
