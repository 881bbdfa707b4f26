// What the loader has in the process. None of this waits for a library's constructors, as `dladdr`
// does, or goes through its symbols.
#pragma once

#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>

#include "base/span.hpp"

namespace snug {

inline std::string_view file_name_of(const dl_phdr_info& library) {
  return library.dlpi_name[0] != 0 ? basename(library.dlpi_name) : program_invocation_short_name;
}

inline bool is_among(std::string_view name, std::span<const char* const> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

// Whether a call only passes through it, on its way to the allocator.
inline bool is_go_between_library(std::string_view name) {
  return is_among(name, std::array{"libsnugalloc", "libcudart", "libcuda.so", "libamdhip64"});
}

// Whether `wanted` holds for any. It runs under a lock of the loader's, and must not throw.
template <typename Wanted>
bool any_library(Wanted wanted) {
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* test) {
    return (*static_cast<Wanted*>(test))(*library) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &wanted) != 0;
}

struct LoadedLibrary {
  std::string_view name;  // Valid while it is loaded. Empty for code that was compiled at run time.
  Address base = 0;
};

inline LoadedLibrary library_at(Address address) {
  LoadedLibrary found;
  any_library([&](const dl_phdr_info& library) {
    for (const auto& part : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      const Span span{library.dlpi_addr + part.p_vaddr, part.p_memsz};
      if (part.p_type == PT_LOAD && span.contains({address, 1}))
        found = {file_name_of(library), library.dlpi_addr};
    }
    return !found.name.empty();
  });
  return found;
}

// Since the process began.
struct Loads {
  std::uint64_t added = 0;
  std::uint64_t removed = 0;

  bool operator==(const Loads&) const = default;
};

inline Loads count_loads() {
  Loads loads;
  any_library([&](const dl_phdr_info& first) {
    loads = {first.dlpi_adds, first.dlpi_subs};
    return true;
  });
  return loads;
}

}  // namespace snug
