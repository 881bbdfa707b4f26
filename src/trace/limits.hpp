// What the readers refuse. Each is well above any real file, and docs/formats.md states them.
#pragma once

#include <cstddef>

#include "base/units.hpp"

namespace snug::limits {

inline constexpr std::size_t file_bytes = 32 * gib;  // Unpacked.
inline constexpr std::size_t events = 1'000'000'000;
inline constexpr std::size_t devices = 4096;
inline constexpr std::size_t nesting = 100;
inline constexpr std::size_t line_bytes = 64 * kib;
inline constexpr std::size_t string_bytes = 64 * mib;

// Deflate reaches 1032 to 1 on a run of one byte, and about 400 to 1 on two lines repeated.
inline constexpr std::size_t gzip_ratio = 600;
inline constexpr std::size_t gzip_ratio_applies_from = 16 * mib;

inline constexpr std::size_t pickle_objects = 500'000'000;
inline constexpr std::size_t pickle_stack = 1'000'000;
// Of the file as it is stored. A gzipped snapshot has one or two.
inline constexpr std::size_t pickle_objects_per_byte = 40;
// Shared references let a small pickle stand for a vast one.
inline constexpr std::size_t pickle_visits_per_byte = 100;

// How often a recording's buffers may go to sleep, since one short record does that to many.
inline constexpr std::size_t sleepers = 20'000'000;
inline constexpr std::size_t sleepers_per_byte = 8;

// These shorten or merge, and refuse nothing.
inline constexpr std::size_t replayed_streams = 256;
inline constexpr std::size_t replayed_pools = 1000;  // At once.
inline constexpr std::size_t name_bytes = 1000;
inline constexpr std::size_t stack_frames = 1000;

}  // namespace snug::limits
