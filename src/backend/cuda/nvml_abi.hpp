// The part of NVML's ABI that we use, declared here so that building needs no toolkit.
// tests/census/abi.cpp compares it with nvml.h where that is installed.
#pragma once

namespace snug::nvml {

using Result = int;
using Handle = void*;  // Of a device, or of a MIG instance.

inline constexpr Result success = 0;
inline constexpr Result error_not_supported = 3;
inline constexpr Result error_no_permission = 4;
inline constexpr Result error_not_found = 6;
inline constexpr Result error_insufficient_size = 7;
inline constexpr Result error_driver_not_loaded = 9;

inline constexpr unsigned mig_enabled = 1;
inline constexpr unsigned text_size = 96;  // Of a name or a UUID.
inline constexpr unsigned long long not_available = ~0ULL;

struct Memory {
  unsigned version = sizeof(Memory) | (2U << 24U);
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

struct ProcessInfo {
  unsigned pid = 0;
  unsigned long long used = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

}  // namespace snug::nvml
