// Gives the hook library a function for each entry point, as libsnugalloc is loaded.
#include "hooks/calls/calls.hpp"
#include "hooks/calls/work.hpp"

namespace snug::hooks {
namespace {

template <typename... Arguments>
[[gnu::noinline]] Result run(Entry entry, Api api, bool per_thread,
                             Result (*hook)(const Call&, Arguments...),
                             Arguments... arguments) noexcept {
  DriverView* view = DriverView::of(api);
  if (view == nullptr) return call_driver(entry, arguments...);
  const Call call{*view, entry, per_thread};
  try {
    return hook(call, arguments...);
  } catch (const std::exception& error) {
    return call.refuse(error);
  }
}

template <Entry E, auto Hook, typename... Arguments>
Result enter(Arguments... arguments) {
  constexpr std::string_view name = names[index_of(E)];
  constexpr bool per_thread = name.ends_with("_ptsz") || name.ends_with("_spt");
  constexpr Api api = api_of(E);
  return run(E, api, per_thread, Hook, arguments...);
}

template <Entry E, auto Hook, typename... Arguments>
void* entrance(Result (* /*hook*/)(const Call&, Arguments...)) {
  return reinterpret_cast<void*>(&enter<E, Hook, Arguments...>);
}

#define SNUG_TYPES_6 Word, Word, Word, Word, Word, Word
#define SNUG_TYPES_8 SNUG_TYPES_6, Word, Word
#define SNUG_TYPES_9 SNUG_TYPES_8, Word
#define SNUG_TYPES_10 SNUG_TYPES_9, Word
#define SNUG_TYPES_11 SNUG_TYPES_10, Word
// NOLINTBEGIN(bugprone-macro-parentheses): `hook` names a template.
#define SNUG_WITH_WORDS(symbol, arguments, hook) \
  case Entry::symbol:                            \
    return reinterpret_cast<void*>(&hook<Entry::symbol, SNUG_TYPES_##arguments>);
// NOLINTEND(bugprone-macro-parentheses)
#define SNUG_WITH_CALL(symbol, arguments, hook) \
  case Entry::symbol:                           \
    return entrance<Entry::symbol, hook>(hook);

void* hook_for(Entry entry) {
  switch (entry) {
    SNUG_ESSENTIAL_ENTRIES(SNUG_WITH_CALL)
    SNUG_CUDA_MEMORY_ENTRIES(SNUG_WITH_CALL)
    SNUG_HIP_ENTRIES(SNUG_WITH_CALL)
    SNUG_CUDA_TAKING_ENTRIES(SNUG_WITH_WORDS)
    SNUG_CUDA_WORK_ENTRIES(SNUG_WITH_WORDS)
    default:
      return nullptr;
  }
}

[[gnu::constructor]] void offer_hooks() {
  if (&snug_hooks_table != nullptr && snug_hooks_table.version == table_version) {
    // A second copy of libsnugalloc leaves the hooks with the first.
    void* (*none)(Entry) = nullptr;
    snug_hooks_table.hook_for.compare_exchange_strong(none, hook_for);
  }
}

}  // namespace
}  // namespace snug::hooks
