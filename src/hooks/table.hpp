// All that the hook library and libsnugalloc know of each other. The hook library is in every
// process under `snugalloc run`, and so has no C++ runtime. It loads libsnugalloc at the first call
// of a hooked entry point, and that fills in `hook_for`.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "hooks/entries.hpp"

namespace snug::hooks {

// CUDA's and HIP's codes agree on these.
using Result = int;
inline constexpr Result success = 0;
inline constexpr Result invalid_value = 1;
inline constexpr Result out_of_memory = 2;
inline constexpr Result peer_already_enabled = 704;
inline constexpr Result not_supported = 801;
inline constexpr Result unknown_error = 999;

// Any integer or pointer argument.
using Word = std::uintptr_t;

struct IpcHandle {
  std::array<char, 64> bytes;
};

#define SNUG_ENUMERATOR(symbol, arguments, hook) symbol,
#define SNUG_NAME(symbol, arguments, hook) std::string_view(#symbol),
enum class Entry : std::uint8_t {
  SNUG_ENTRIES(SNUG_ENUMERATOR) SNUG_LOOKUP_ENTRIES(SNUG_ENUMERATOR)
};
inline constexpr std::array names{SNUG_ENTRIES(SNUG_NAME) SNUG_LOOKUP_ENTRIES(SNUG_NAME)};
inline constexpr std::array essential_names{SNUG_ESSENTIAL_ENTRIES(SNUG_NAME)};
#undef SNUG_ENUMERATOR
#undef SNUG_NAME

enum class Api : std::uint8_t { cuda, hip };

constexpr std::size_t index_of(Entry entry) {
  return static_cast<std::size_t>(entry);
}

constexpr Api api_of(Entry entry) {
  return names[index_of(entry)].starts_with("hip") ? Api::hip : Api::cuda;
}

// It changes with the list of entries. Raise the first number when the table's layout does.
inline constexpr std::uint64_t table_version = [] {
  std::uint64_t hash = 2;
  for (const std::string_view name : names) {
    for (const char letter : name) hash = (hash * 131) + static_cast<unsigned char>(letter);
  }
  return hash;
}();

enum class Work : std::uint8_t { launch, copy, fill };

struct Table {
  // For comparing with a profiler, which sets `counting`. The counts are by `Work`.
  std::atomic<std::uint64_t> counting = 0;
  std::array<std::atomic<std::uint64_t>, 3> work_seen{};

  const std::uint64_t version = table_version;
  std::atomic<void* (*)(Entry)> hook_for = nullptr;
  // The program has got round the hooks for an essential call.
  std::atomic<bool> bypassed = false;
  // It has looked up a call that may queue work, and has no hook.
  std::atomic<bool> has_unknown_work = false;
  std::array<std::atomic<void*>, names.size()> real{};  // Null until the driver is found.
};

}  // namespace snug::hooks

// Absent unless the hook library is preloaded.
extern "C" [[gnu::weak, gnu::visibility("default")]] snug::hooks::Table snug_hooks_table;
