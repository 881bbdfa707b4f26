// Makes traces of the `[memory]` events in PyTorch's profiler JSON.
#include "trace/formats/profile.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "trace/formats/formats.hpp"
#include "trace/limits.hpp"

namespace snug {
namespace {

// The calls that one thread is in, as time goes on.
class OpenCalls {
 public:
  explicit OpenCalls(std::span<const Profile::Call> calls) : ahead_(calls) {}

  StackId stack_at(double time, Stacks& stacks) {
    for (; !ahead_.empty() && ahead_.front().start <= time; ahead_ = ahead_.subspan(1)) {
      const Profile::Call& call = ahead_.front();
      if (call.end < time) continue;
      close_before(call.end);
      if (open_.size() == limits::stack_frames) continue;
      open_.push_back({call.end, stacks.call(innermost(), call.frame)});
    }
    close_before(time);
    return innermost();
  }

 private:
  struct Open {
    double end = 0;
    StackId stack = no_stack;
  };

  void close_before(double time) {
    while (!open_.empty() && open_.back().end < time) open_.pop_back();
  }
  [[nodiscard]] StackId innermost() const { return open_.empty() ? no_stack : open_.back().stack; }

  std::span<const Profile::Call> ahead_;
  std::vector<Open> open_;
};

// A memory event has no stack of its own, but lies inside the calls of its thread.
void find_stacks(Profile& profile, Stacks& stacks) {
  std::ranges::sort(profile.calls, [](const Profile::Call& a, const Profile::Call& b) {
    return std::tie(a.thread, a.start, b.end, a.frame) <
           std::tie(b.thread, b.start, a.end, b.frame);
  });
  std::map<std::uint64_t, OpenCalls> threads;
  for (Profile::MemoryEvent& event : profile.memory) {
    if (event.bytes < 0) continue;
    const auto own =
        std::ranges::equal_range(profile.calls, event.thread, {}, &Profile::Call::thread);
    OpenCalls& calls = threads.try_emplace(event.thread, own).first->second;
    event.stack = calls.stack_at(event.time, stacks);
  }
}

// Names the buffers of events that have no address. A free is of the newest buffer of its size.
class SizeMatcher {
 public:
  TraceBuilder::Id allocated(std::size_t size) { return live_[size].emplace_back(++last_); }
  TraceBuilder::Id freed(std::size_t size) {
    std::vector<TraceBuilder::Id>& ids = live_[size];
    if (ids.empty()) return ++last_;
    const TraceBuilder::Id id = ids.back();
    ids.pop_back();
    return id;
  }
  [[nodiscard]] bool is_used() const { return last_ > 0; }

 private:
  std::map<std::size_t, std::vector<TraceBuilder::Id>> live_;
  TraceBuilder::Id last_ = 0;  // No address is so low.
};

class ProfiledDevice {
 public:
  ProfiledDevice(TraceBuilder& builder, const std::vector<double>& step_ends)
      : builder_(builder), clock_(builder, step_ends) {}

  void read(const Profile::MemoryEvent& event) {
    clock_.advance(event.time);
    const auto size = static_cast<std::size_t>(std::abs(event.bytes));
    if (const std::size_t held = event.total_reserved.value_or(0); held > 0)
      builder_.set_held(held);
    if (!event.failed) net_ += static_cast<std::size_t>(event.bytes);
    const std::size_t unseen = compare_with_total(event);
    if (event.failed) {
      builder_.fail({size, 0, event.stack}, {.unseen = unseen, .held = event.total_reserved});
    } else if (event.bytes > 0) {
      builder_.allocate_at(event.address ? *event.address : sizes_.allocated(size),
                           {size, 0, event.stack});
    } else if (event.bytes < 0) {
      builder_.free_at(event.address ? *event.address : sizes_.freed(size), {size});
    }
  }

  // Of what was live before, the file knows only the sum, and the buffers that were freed.
  void finish() {
    clock_.finish();
    const std::size_t rest = minus_or_zero(before_.value_or(0), builder_.live_before());
    if (rest > 0) builder_.inherit_for_good({rest});
    if (sizes_.is_used()) {
      builder_.warn(
          "the profile gives no addresses, so each free is matched with the newest buffer of its "
          "size; live memory is exact, but which buffers lasted, and so what is held, is a guess");
    }
    if (most_unseen_ > peak_total_ / 100) {
      builder_.warn(
          fmt::format("up to {} of the profile's 'Total Allocated' has no events, as for threads "
                      "that were not profiled; a replay lacks it",
                      format_size(most_unseen_)));
    }
  }

 private:
  // Returns how much of the event's total the events leave out.
  std::size_t compare_with_total(const Profile::MemoryEvent& event) {
    if (!event.total_allocated) return 0;
    const std::size_t total = *event.total_allocated;
    const auto above_zero = [](std::size_t difference) {
      return difference > max_bytes ? 0 : difference;
    };
    if (!before_) before_ = above_zero(total - net_);
    const std::size_t unseen = above_zero(total - net_ - *before_);
    most_unseen_ = std::max(most_unseen_, unseen);
    peak_total_ = std::max(peak_total_, total);
    return unseen;
  }

  TraceBuilder& builder_;
  StepClock clock_;
  SizeMatcher sizes_;
  std::optional<std::size_t> before_;
  std::size_t net_ = 0;  // Allocated less freed, modulo 2^64.
  std::size_t most_unseen_ = 0;
  std::size_t peak_total_ = 0;
};

}  // namespace

// A table's title may start with a bracket too.
bool is_json(std::string_view start) {
  const auto drop_blanks = [&] {
    start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  };
  drop_blanks();
  if (!start.starts_with('[') && !start.starts_with('{')) return false;
  const std::string_view followers = start.front() == '[' ? "{[]" : "\"}";
  start.remove_prefix(1);
  drop_blanks();
  return start.empty() || followers.find(start.front()) != std::string_view::npos;
}

void read_profile(Input& input, TraceSet& traces) {
  traces.set_format("pytorch_profile", "PyTorch profile");
  Profile profile = parse_profile(input, traces.stacks());
  if (profile.memory.empty()) {
    fail(Cause::invalid_argument,
         "{}: the profile has no [memory] events; record it with "
         "torch.profiler.profile(profile_memory=True)",
         input.name());
  }
  if (profile.mended_names > 0) {
    traces.warn(fmt::format("names of functions that are no valid JSON: {}; they are mended",
                            profile.mended_names));
  }
  std::ranges::sort(profile.memory, {}, [](const Profile::MemoryEvent& event) {
    return std::tuple(event.time, event.order, event.offset);
  });
  find_stacks(profile, traces.stacks());

  const std::vector<double> step_ends = profile.steps.ends();
  std::map<TraceDevice, ProfiledDevice> devices;
  for (const Profile::MemoryEvent& event : profile.memory) {
    devices.try_emplace(event.device, traces.device(event.device), step_ends)
        .first->second.read(event);
  }
  for (auto& [name, device] : devices) {
    device.finish();
    const auto capacity = profile.capacities.find(name.index);
    if (name.kind == "device" && capacity != profile.capacities.end()) {
      traces.device(name).set_capacity(capacity->second);
    }
  }
}

}  // namespace snug
