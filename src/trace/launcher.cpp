#include "trace/launcher.hpp"

namespace snug {

Launcher::Launcher(const Trace& trace, Instance& runtime)
    : trace_(trace),
      spilling_(runtime.spilling),
      next_(trace.launches.begin()),
      next_slot_(trace.launched_slots.begin()),
      buffers_(trace.slots) {
  if (auto* device = dynamic_cast<sim::SimDevice*>(&runtime.heaps.at(0).device())) {
    kernels_.emplace(*device);
  }
}

bool Launcher::launch_next(std::size_t played) {
  if (next_ == trace_.launches.end() || next_->after != played) return false;
  const TraceLaunch& launch = *next_++;
  auto slot = next_slot_;
  words_.resize(launch.buffers);
  for (Address& word : words_) word = buffers_[*next_slot_++].address;

  spilling::Spilling::Pass pass(spilling_);
  if (spilling_.count_launch()) pass.announce({launch.kind, launch.kernel, words_});
  if (!kernels_) return true;
  for (; slot != next_slot_; ++slot) kernels_->queue(launch.kind, buffers_[*slot]);
  return true;
}

}  // namespace snug
