#include "trace/contender.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {
namespace {

struct Description {
  const char* name;
  const char* title;
  const char* meaning;
};

const Description& description_of(Contender contender) {
  static constexpr std::array all{
      Description{"paged", "snugalloc", "snugalloc's default"},
      Description{"segments", "PyTorch", "as PyTorch's default allocator"},
      Description{"expandable", "PyTorch with expandable segments",
                  "as PyTorch with expandable segments"},
      Description{"buffers", "A driver allocation each", "a driver allocation each"}};
  return all.at(static_cast<std::size_t>(contender));
}

}  // namespace

const char* name_of(Contender contender) {
  return description_of(contender).name;
}

const char* title_of(Contender contender) {
  return description_of(contender).title;
}

const char* meaning_of(Contender contender) {
  return description_of(contender).meaning;
}

Contender parse_contender(std::string_view text) {
  const std::string name = lowercase(text);
  if (name == "auto") return Contender::paged;
  std::vector<std::string_view> names{"auto"};
  for (const Contender each : contenders) {
    if (name == names.emplace_back(name_of(each))) return each;
  }
  fail(Cause::invalid_argument, "there is no strategy {}; {}", quote(text), offer(name, names));
}

StrategyName strategy_of(Contender contender) {
  return parse_strategy(name_of(contender));
}

}  // namespace snug
