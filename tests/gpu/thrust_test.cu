#include <gtest/gtest.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include "snugalloc/thrust.hpp"

namespace {

TEST(GpuThrust, SortsWithItsVectorAndItsScratchInTheHeap) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "no NVIDIA GPU";
  const snug::Allocator allocator("backend:cuda");
  snug::ThrustResource resource(allocator);
  {
    thrust::device_vector<int, snug::ThrustAllocator<int>> numbers(1'000'000, &resource);
    thrust::sequence(numbers.rbegin(), numbers.rend());
    thrust::sort(thrust::cuda::par(&resource), numbers.begin(), numbers.end());
    EXPECT_EQ(int{numbers[123'456]}, 123'456);
    EXPECT_GE(allocator.stats().allocations, 2U);
  }
  EXPECT_EQ(allocator.stats().all.live.current, 0U);
}

}  // namespace
