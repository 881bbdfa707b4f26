// What a case prints: a `key=value` line for each fact, to be compared with the driver's own.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <string>

namespace snug::gpu {

// The value must be the same with the hooks.
inline void fact(const std::string& key, const std::string& value) {
  std::printf("%s=%s\n", key.c_str(), value.c_str());
  std::fflush(stdout);  // Before a fork or a crash.
}

inline void count(const std::string& key, std::size_t value) {
  fact(key, std::to_string(value));
}

// It must hold, with the hooks and without.
inline void claim(const std::string& key, bool holds) {
  fact(key, holds ? "holds" : "broken");
}

// If it works without the hooks, it must work with them.
inline void ability(const std::string& key, bool works) {
  fact(key, works ? "works" : "fails");
}

// What a call returned, and the error that it left behind.
inline void outcome(const std::string& key, cudaError_t error) {
  fact(key, std::string(cudaGetErrorName(error)) + " then " + cudaGetErrorName(cudaGetLastError()));
}

inline void outcome(const std::string& key, CUresult result) {
  fact(key, "CUresult " + std::to_string(result));
}

// It may differ.
inline void note(const std::string& key, std::size_t value) {
  std::fprintf(stderr, "%s: %zu\n", key.c_str(), value);
}

}  // namespace snug::gpu
