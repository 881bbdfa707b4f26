#pragma once

#include <fstream>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace snug {

// A figure in kB from one of the kernel's files, such as "VmRSS:" of /proc/self/status.
inline std::size_t kernel_figure(const char* file, std::string_view key) {
  std::ifstream words(file);
  std::string word;
  while (words >> word && word != key) {
  }
  std::size_t kilobytes = 0;
  words >> kilobytes;
  return kilobytes * kib;
}

inline std::size_t resident_bytes() {
  return kernel_figure("/proc/self/status", "VmRSS:");
}

}  // namespace snug
