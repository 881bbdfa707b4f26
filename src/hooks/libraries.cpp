#include "hooks/libraries.hpp"

#include <unwind.h>

#include <array>
#include <atomic>

#include "runtime/loaded_libraries.hpp"

namespace snug::hooks {
namespace {

constexpr std::array networks{"libmpi", "libopen-pal", "mca_",   "libucp",
                              "libuct", "libucs",      "libucm", "libfabric"};
constexpr std::array other_transports{"libnccl",     "librccl", "libnvshmem", "nvshmem_",
                                      "librocshmem", "libnixl", "libcufile",  "libgdrapi"};

// It stays loaded, since it is on the stack. Empty for code that was compiled at run time.
std::string_view caller() {
  struct Search {
    std::string_view found;
    int frames_left = 64;  // Wrong unwinding tables can lead in a circle.
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        const std::string_view name = library_at(_Unwind_GetIP(frame)).name;
        auto& [found, frames_left] = *static_cast<Search*>(result);
        if (is_go_between_library(name) && --frames_left > 0) return _URC_NO_REASON;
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
  static std::atomic<std::uint64_t> loads_examined = 0;
  const std::uint64_t loads = count_loads().added;
  if (loads == loads_examined) return found;
  any_library([](const dl_phdr_info& each) {
    if (is_among(file_name_of(each), networks)) found.network = true;
    if (is_among(file_name_of(each), other_transports)) found.other = true;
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
    count += file_name_of(library).starts_with(start_of_name) ? 1 : 0;
    return false;
  });
  return count;
}

}  // namespace snug::hooks
