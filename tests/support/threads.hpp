#pragma once

#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

namespace snug {

inline constexpr std::size_t thread_count = 8;

// Starts them all at once, each with its index, and waits for them.
template <typename Body>
void on_threads(const Body& body) {
  std::latch start(thread_count);
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (std::size_t index = 0; index < thread_count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(index));
    });
  }
}

}  // namespace snug
