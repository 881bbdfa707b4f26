#include "hooks/libraries.hpp"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <span>

#include "base/span.hpp"

namespace snug::hooks {
namespace {

constexpr std::array go_betweens{"libsnugalloc", "libcudart", "libcuda.so", "libamdhip64"};
constexpr std::array networks{"libmpi", "libopen-pal", "mca_",   "libucp",
                              "libuct", "libucs",      "libucm", "libfabric"};
constexpr std::array other_transports{"libnccl",     "librccl", "libnvshmem", "nvshmem_",
                                      "librocshmem", "libnixl", "libcufile",  "libgdrapi"};

bool is_among(std::string_view name, std::span<const char* const> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

std::string_view name_of(const dl_phdr_info& library) {
  return library.dlpi_name[0] != 0 ? basename(library.dlpi_name) : program_invocation_short_name;
}

// Whether `wanted` holds for any. It runs under a lock of the loader's, and must not throw.
template <typename Wanted>
bool any_library(Wanted wanted) {
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* test) {
    return (*static_cast<Wanted*>(test))(*library) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &wanted) != 0;
}

// Not `dladdr`, which goes through all of a library's symbols.
std::string_view library_at(Address address) {
  std::string_view name;
  any_library([&](const dl_phdr_info& library) {
    for (const auto& part : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      const Span span{library.dlpi_addr + part.p_vaddr, part.p_memsz};
      if (part.p_type == PT_LOAD && span.contains({address, 1})) name = name_of(library);
    }
    return !name.empty();
  });
  return name;
}

// It stays loaded, since it is on the stack. Empty for code that was compiled at run time.
std::string_view caller() {
  struct Search {
    std::string_view found;
    int frames_left = 64;  // Wrong unwinding tables can lead in a circle.
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        const std::string_view name = library_at(_Unwind_GetIP(frame));
        auto& [found, frames_left] = *static_cast<Search*>(result);
        if (is_among(name, go_betweens) && --frames_left > 0) return _URC_NO_REASON;
        found = name;
        return _URC_END_OF_STACK;
      },
      &search);
  return search.found;
}

struct Transports {
  std::atomic<bool> network = false;
  std::atomic<bool> other = false;
};

const Transports& transports_ever_loaded() {
  static Transports found;
  static std::atomic<unsigned long long> loads_examined = 0;
  unsigned long long loads = 0;
  any_library([&](const dl_phdr_info& first) { return (loads = first.dlpi_adds) != 0; });
  if (loads == loads_examined) return found;
  any_library([](const dl_phdr_info& each) {
    if (is_among(name_of(each), networks)) found.network = true;
    if (is_among(name_of(each), other_transports)) found.other = true;
    return false;
  });
  loads_examined = loads;
  return found;
}

}  // namespace

std::string calling_library() {
  const std::string_view name = caller();
  return std::string(name.empty() ? "generated code" : name);
}

bool called_by_transport() {
  if (const Transports& loaded = transports_ever_loaded(); !loaded.network && !loaded.other)
    return false;
  const std::string_view name = caller();
  return is_among(name, networks) || is_among(name, other_transports);
}

bool any_network_was_loaded() {
  return transports_ever_loaded().network;
}

int count_loaded(std::string_view start_of_name) {
  int count = 0;
  any_library([&](const dl_phdr_info& library) {
    count += name_of(library).starts_with(start_of_name) ? 1 : 0;
    return false;
  });
  return count;
}

}  // namespace snug::hooks
