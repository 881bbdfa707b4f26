#include "features/spilling/policy.hpp"

namespace snug::spilling {

void Policy::start() {
  calm.note_start(launches_, heap_.live.table.size());
  capacity_at_ = 0;
  peak_ = 0;
}

Step Policy::step_for(const Launch& launch, const Uses::Named& named) {
  uses_.note(named);
  if (heap_.overflow.mode != Overflow::Mode::moving) return Step::none;
  // Coming back releases free pages, so it waits for a launch that reads none. It also waits a
  // little for the temporaries that a move would have to keep.
  if (has_room_again() && named.freed.empty() &&
      (uses_.just_freed().empty() || calm.has_lasted(launches_, 2 * life_of_a_temporary))) {
    return Step::come_back;
  }
  if (uses_.now() < stuck_until_) return Step::none;
  return launch.kind == Launch::Kind::transfer ? Step::none : step_for_spilled(launch, named);
}

bool Policy::has_room_again() {
  if (capacity_at_ == 0 || launches_ - capacity_at_ >= launches_per_look_at_room) device_room();
  const std::size_t lately = uses_.take_peak();
  peak_ = std::max(peak_, lately);
  if (lately > capacity_) calm.note_crowding(launches_);
  return is_calm();
}

std::size_t Policy::device_room() {
  const std::size_t room = leaves_room_alone() ? 0 : heap_.device_room(memory_.info().free);
  capacity_ = heap_.stats.held.all.current() + room;
  capacity_at_ = launches_;
  return room;
}

// In a loop over more than fits, each buffer that comes in pushes out one that is needed as soon.
// A kernel that streams is then better off where its data lies.
Step Policy::step_for_spilled(const Launch& launch, const Uses::Named& named) {
  const auto has_spilled = [](const Arena* arena) { return arena->usage.spilled() > 0; };
  if (std::ranges::any_of(named.graph_pools, has_spilled)) return Step::move;
  std::size_t spilled = 0;
  Time pause = long_rest;
  for (Uses::Buffer* buffer : named.buffers) {
    if (uses_.spilled_bytes(*buffer) == 0) continue;
    spilled += uses_.spilled_bytes(*buffer);
    pause = std::min(pause, buffer->rhythm.is_steady() ? buffer->rhythm.last_pause() : 0);
  }
  if (spilled == 0) return Step::none;
  if (pause == 0 || launch.kind != Launch::Kind::kernel) return Step::move;
  trial = {Streaming::signature_of(launch, named), spilled};
  const std::optional<bool> streams = streaming.verdict(trial.signature);
  if (streams == false) return Step::move;
  if (uses_.now() - surveyed_at_ >= std::max(life_of_a_survey, pause)) {
    const bool has_room = device_room() > first_room_ahead + tuning::largest_page;
    longest_rest_ = has_room ? long_rest : longest_rest(survey(named).tiles());
    surveyed_at_ = uses_.now();
  }
  if (longest_rest_ > 2 * pause) return Step::move;
  return streams ? Step::none : Step::trial;
}

Wish Policy::wish_of_a_launch() {
  const std::size_t allocated = heap_.stats.allocated.all.current();
  const bool growing = allocated + (ahead_ / 2) >= grown_to_ && allocated < peak_ && ahead_ > 0;
  if (!growing) ahead_ = 0;
  return {.room = device_room(),
          .batch = batch_for(heap_.stats.held.all.current()),
          .growing = growing};
}

// A job is taken to grow as far as it has before, and no further.
Wish Policy::wish_for_room(std::size_t bytes, const Arena* lender) {
  const std::size_t batch = batch_for(heap_.stats.held.all.current());
  if (heap_.overflow.mode == Overflow::Mode::moving) calm.note_crowding(launches_);
  grown_to_ = heap_.stats.allocated.all.current() + bytes;
  ahead_ = std::min(std::max(2 * ahead_, first_room_ahead), batch);
  const std::size_t ahead = grown_to_ <= peak_ ? std::min(ahead_, peak_ - grown_to_) : ahead_;
  return {.host_spares = heap_.overflow.pages->count_spares(),
          .room = device_room(),
          .room_left = align_up(bytes + ahead, 2 * mib) + (2 * mib),
          .lender = lender};
}

void Policy::note_move(std::size_t fetched, Streaming::Duration took, bool is_stuck) {
  if (is_stuck) stuck_until_ = uses_.now() + life_of_a_survey;
  streaming.note_move(fetched, took);
  surveyed_at_ = 0;
}

}  // namespace snug::spilling
