// What the reader of PyTorch's profiler JSON keeps of such a file. Times are in microseconds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "trace/formats/steps.hpp"
#include "trace/input.hpp"
#include "trace/stacks.hpp"

namespace snug {

struct Profile {
  struct MemoryEvent {
    double time = 0;
    std::uint64_t order = 0;  // Among those of one time.
    std::size_t offset = 0;   // In the file.
    std::uint64_t thread = 0;
    TraceDevice device;
    std::optional<std::uint64_t> address;  // Old releases give none.
    std::int64_t bytes = 0;                // Negative for a free.
    bool failed = false;
    // After the event.
    std::optional<std::size_t> total_allocated;
    std::optional<std::size_t> total_reserved;
    StackId stack = no_stack;
  };

  // A call of a Python function or an operator, or an annotated range.
  struct Call {
    double start = 0;
    double end = 0;
    std::uint64_t thread = 0;
    FrameId frame = 0;
  };

  std::vector<MemoryEvent> memory;
  std::vector<Call> calls;
  StepFinder steps;
  std::map<int, std::size_t> capacities;
  std::size_t mended_names = 0;
};

// Reads as it goes, since most of such a file is of no use here.
Profile parse_profile(Input& input, Stacks& stacks);

}  // namespace snug
