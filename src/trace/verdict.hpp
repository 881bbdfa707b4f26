#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/blame.hpp"
#include "trace/progress.hpp"
#include "trace/trace.hpp"

namespace snug {

const char* name_of(Blame blame);

// Why a recorded job ran out of memory.
struct Verdict {
  FailedRequest failure;
  Blame blame = Blame::unknown;
  std::optional<std::size_t> room;   // What the job is known to have been able to hold.
  std::optional<std::size_t> needs;  // The least memory in which snugalloc meets the request.
  std::optional<bool> would_fit;
  // Plain sentences, with no text from the file in them.
  std::string headline;
  std::string explanation;
};

// Of the last failed request, since a job that went on got over the earlier ones.
std::optional<Verdict> judge(const Trace& trace, const Progress& progress = {});

}  // namespace snug
