#pragma once

#include <link.h>

#include <filesystem>
#include <optional>

namespace snug::cli::check {

// The library in this process whose file's name starts so, by the path that it was loaded with.
inline std::optional<std::filesystem::path> loaded_library(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    std::optional<std::filesystem::path> found;
  } search{prefix, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
        Search& own = *static_cast<Search*>(context);
        const std::filesystem::path file = library->dlpi_name;
        if (file.filename().string().starts_with(own.prefix)) own.found = file;
        return own.found ? 1 : 0;
      },
      &search);
  return search.found;
}

}  // namespace snug::cli::check
