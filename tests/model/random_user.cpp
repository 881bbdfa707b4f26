#include "model/random_user.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/copies.hpp"

namespace snug {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

bool is_injected(const Failure& failure) {
  return std::string_view(failure.what()).find("injected") != std::string_view::npos;
}

}  // namespace

RandomUser::RandomUser(Rig& rig, std::uint64_t seed, bool inject_failures)
    : rig_(rig), random_(seed), inject_failures_(inject_failures), wary_(seed % 4 == 3) {
  lanes_.push_back({});
  lanes_.push_back({.number = ++last_lane_, .handle = sim::SimStreams::per_thread_stream()});
  for (int i = 0; i < 3; ++i) {
    lanes_.push_back({.number = ++last_lane_, .handle = rig_.streams.create_stream()});
  }
}

void RandomUser::step() {
  if (inject_failures_ && below(8) == 0) inject();
  try {
    act();
  } catch (const Failure& failure) {
    if (!is_injected(failure)) throw;
  }
  rig_.machine->cancel_injections();
  if (++steps_ % 16 == 0) check_books();
}

void RandomUser::act() {
  const std::size_t dice = below(1000);
  if (dice < 400) {
    allocate();
  } else if (dice < 780) {
    if (!buffers_.empty()) free(below(buffers_.size()));
  } else if (dice < 800) {
    if (!buffers_.empty() && !inject_failures_) fill(buffers_[below(buffers_.size())]);
  } else if (dice < 850) {
    if (!buffers_.empty()) share(buffers_[below(buffers_.size())]);
  } else if (dice < 960) {
    rig_.streams.finish(some_lane().handle, below(20));
  } else if (dice < 975) {
    rig_.streams.finish_all(below(10));
  } else if (dice < 993) {
    replace_stream();
  } else {
    rig_.allocator.trim(below(2) * below(400 * mib));
  }
}

std::size_t RandomUser::some_size() {
  const std::size_t size =
      1 + below(std::size_t{1} << (below(3) == 0 ? 6 + below(15) : 21 + below(7)));
  return below(4) == 0 ? align_up(size, mib) : size;
}

void RandomUser::allocate() {
  const Lane& lane = some_lane();
  const std::size_t size = some_size();
  const std::size_t alignment = below(10) == 0 ? std::size_t{1} << below(24) : min_alignment;
  Buffer buffer{.size = size, .stream = lane.number, .used = below(4) != 0};
  try {
    const bool for_host = rig_.allocator.kind() != Kind::device && below(4) != 0;
    buffer.pointer = for_host ? rig_.allocate_for_host(size, lane.handle, alignment)
                              : rig_.allocate(size, lane.handle, alignment);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    if (!inject_failures_) check_shortage(size + alignment);
    for (int i = 0; i < 8 && !buffers_.empty(); ++i) free(below(buffers_.size()));
    return;
  }
  require(to_address(buffer.pointer) % std::max(alignment, min_alignment) == 0, "misaligned");
  enter(buffer);
  if (buffer.used) rig_.launch(buffer.pointer, size, lane.handle);
}

// Running out is right only if the pages that live buffers pin leave no room.
void RandomUser::check_shortage(std::size_t size) {
  require(rig_.allocator.stats().pending() == 0, "out of memory with frees pending");
  rig_.allocator.trim(0);
  const MemoryInfo memory = rig_.allocator.memory().info();
  const std::size_t room = std::min(memory.total, rig_.allocator.limits().hard) - rig_.held();
  require(size + (4 * mib) > room, "out of memory with enough free");
}

// The kernel comes before or after the call, as in real programs. Either way it must be waited for.
void RandomUser::share(const Buffer& buffer) {
  const Lane& lane = some_lane();
  if (lane.number == buffer.stream) return;
  const bool launch_first = !inject_failures_ && below(2) == 0;
  if (launch_first) rig_.launch(buffer.pointer, buffer.size, lane.handle);
  rig_.allocator.record_stream(buffer.pointer, below(20) == 0 ? any_stream() : lane.handle);
  if (!launch_first) rig_.launch(buffer.pointer, buffer.size, lane.handle);
}

// Unlike a kernel, this needs no word to the allocator, whichever stream it is on.
void RandomUser::fill(const Buffer& buffer) {
  const std::array pattern{std::byte{1}};
  fill_pattern(*rig_.runtime, {to_address(buffer.pointer) + below(buffer.size), 1}, pattern,
               {.stream = some_lane().handle});
}

void RandomUser::free(std::size_t index) {
  const Buffer buffer = buffers_[index];
  const Lane* own = lane_numbered(buffer.stream);
  StreamHandle stream = own != nullptr ? own->handle : any_stream();
  const bool as_allocated = !inject_failures_ && own != nullptr && below(wary_ ? 2 : 8) == 0;
  if (as_allocated || !buffer.used) {
    stream = some_lane().handle;
  } else if (own != nullptr && below(8) == 0) {
    rig_.allocator.record_stream(buffer.pointer, own->handle);
    stream = some_lane().handle;
  }
  try {
    if (as_allocated && below(4) == 0) {
      rig_.allocator.free_in_background(buffer.pointer);
    } else if (as_allocated && wary_) {
      rig_.runtime->free_warily(buffer.pointer, rig_.allocator.kind());
    } else if (as_allocated) {
      rig_.allocator.free_as_allocated(buffer.pointer, stream);
    } else {
      rig_.free(buffer.pointer, stream);
    }
  } catch (const Failure& failure) {
    if (!is_injected(failure) ||
        !std::string_view(failure.what()).starts_with("the buffer was freed"))
      throw;
  }
  addresses_.erase(to_address(buffer.pointer));
  for (const sim::Extent& extent : extents_.at(buffer.pointer))
    bytes_.erase({extent.page, extent.begin});
  extents_.erase(buffer.pointer);
  buffers_[index] = buffers_.back();
  buffers_.pop_back();
}

// Destroys a stream with its work unfinished. The new one gets the same handle.
void RandomUser::replace_stream() {
  rig_.machine->cancel_injections();
  Lane& lane = lanes_[2 + below(lanes_.size() - 2)];
  if (lane.attached) rig_.allocator.detach(lane.handle);
  rig_.streams.destroy_stream(lane.handle);
  lane = {++last_lane_, rig_.streams.create_stream(), below(2) == 0};
  if (lane.attached) rig_.allocator.attach(lane.handle);
}

void RandomUser::inject() {
  for (std::size_t count = 1 + below(3); count > 0; --count) {
    const auto call = static_cast<sim::Call>(below(sim::call_kinds));
    if (call == sim::Call::destroy_event) continue;  // It has no caller to report to.
    rig_.machine->inject(call, below(3), below(2) == 0 ? Cause::driver : Cause::out_of_memory);
  }
}

const RandomUser::Lane* RandomUser::lane_numbered(std::uint64_t number) const {
  const auto found = std::ranges::find(lanes_, number, &Lane::number);
  return found != lanes_.end() ? &*found : nullptr;
}

void RandomUser::enter(const Buffer& buffer) {
  const Address begin = to_address(buffer.pointer);
  const auto above = addresses_.lower_bound(begin + buffer.size);
  require(above == addresses_.begin() || std::prev(above)->second <= begin, "addresses overlap");
  addresses_[begin] = begin + buffer.size;

  extents_[buffer.pointer] = rig_.device.memory().resolve(begin, buffer.size);
  for (const sim::Extent& extent : extents_[buffer.pointer]) {
    if (auto below = bytes_.lower_bound({extent.page, extent.end}); below != bytes_.begin()) {
      --below;
      require(below->first.first != extent.page || below->second <= extent.begin, "pages overlap");
    }
    bytes_[{extent.page, extent.begin}] = extent.end;
  }
  buffers_.push_back(buffer);
}

void RandomUser::check_books() {
  rig_.allocator.verify();
  std::size_t live = 0;
  for (const Buffer& buffer : buffers_) {
    live += buffer.size;
    const auto now = rig_.device.memory().resolve(to_address(buffer.pointer), buffer.size);
    require(now == extents_.at(buffer.pointer), "a live buffer's memory changed");
  }
  const Stats stats = rig_.allocator.stats();
  require(stats.live.all.current() == live, "live bytes differ");
  require(stats.counts.allocations - stats.counts.frees == buffers_.size(), "counts differ");
  require(stats.held.all.current() == rig_.outstanding().page_bytes, "held bytes differ");
  const auto violations = rig_.machine->violations();
  if (!violations.empty()) throw std::logic_error(violations.front());
}

void RandomUser::finish() {
  while (!buffers_.empty()) free(0);
  rig_.allocator.trim(0);
  check_books();
  require(rig_.outstanding() == sim::Outstanding(), "the driver is left with something");
}

}  // namespace snug
