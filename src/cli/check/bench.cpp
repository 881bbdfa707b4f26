#include "cli/check/bench.hpp"

#include "backend/registry.hpp"
#include "base/text.hpp"

namespace snug::cli::check {
namespace {

// A device that another job has to itself refuses to start, which says nothing of the hardware.
Device& start_unless_busy(Backend& backend, int index) {
  try {
    Device& device = backend.device(index);
    require_room(device.memory(Kind::device).info().free, room_for_a_check);
    return device;
  } catch (const Failure& failure) {
    throw Stop(Outcome::unchecked, "the device does not start: {}", failure.what());
  }
}

std::unique_ptr<Kernels> load_kernels(std::string_view backend, int index) {
  if (backend == "cuda") return load_cuda_kernels(index);
  if (backend == "hip") return load_hip_kernels(index);
  fail(Cause::unavailable, "the {} backend has no compiler for them", backend);
}

}  // namespace

void require_room(std::size_t free, std::size_t needed) {
  if (free >= needed) return;
  throw Stop(Outcome::unchecked, "the device has {} free, and this needs {} to leave others room",
             format_size(free), format_size(needed));
}

Backend& Bench::backend() {
  if (!backend_) backend_ = open_backend(backend_name_);
  return *backend_;
}

Bench::Station& Bench::station(int index) {
  if (const auto found = stations_.find(index); found != stations_.end()) return found->second;
  Station made{start_unless_busy(backend(), index), {}, {}};
  try {
    made.words = words_by_kernels(made.device, load_kernels(backend_name_, index));
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::unavailable) throw;
    made.words = words_by_copies(made.device);
    made.why_no_kernels = failure.what();
  }
  return stations_.emplace(index, std::move(made)).first->second;
}

Instance& Bench::open(const Settings& settings) {
  close();
  backend();
  allocator_ = std::make_unique<Instance>(backend_, settings);
  return *allocator_;
}

void Bench::close() {
  if (allocator_) allocator_->close();
  allocator_.reset();
}

}  // namespace snug::cli::check
