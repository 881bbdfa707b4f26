// Each way in which a program comes by an entry point.
#include <dlfcn.h>
#include "hooks/program.hpp"
#include "hooks/table.hpp"

namespace snug::stand_in {
namespace {

using Allocate = decltype(&cuMemAllocAsync);
using Free = decltype(&cuMemFreeAsync);
using LookUp = decltype(&cuGetProcAddress_v2);

void* driver_library() {
  return dlopen("libcuda.so.1", RTLD_NOW);
}

bool is_in_driver(void* function) {
  Dl_info library{};
  return dladdr(function, &library) != 0 &&
         std::string_view(library.dli_fname).ends_with("libcuda.so.1");
}

void* look_up(const char* name, int version = present_version, Flags flags = 0,
              LookUp with = cuGetProcAddress_v2) {
  void* function = nullptr;
  ok(with(name, &function, version, flags, nullptr));
  return function;
}

// The two must reach the heap, and take the null stream to be `meant`.
void expect_hooked(void* allocation, void* release, Stream meant) {
  const Stream other{0, meant.handle == nullptr ? to_pointer(cuda::stream_per_thread) : nullptr};
  free_on(other, use(allocate(most_of_device, other), other));
  Buffer buffer{.size = most_of_device};
  ok(reinterpret_cast<Allocate>(allocation)(&buffer.address, buffer.size, nullptr));
  use(served(buffer), meant);
  ok(reinterpret_cast<Free>(release)(buffer.address, nullptr));
  EXPECT_EQ(live_bytes(), 0);
  free_on(other, use(served(allocate(most_of_device, other)), other));
}

// `find` takes a name without its suffix, and whether the default stream is the thread's.
template <typename Find>
void expect_hooked_with_either_stream(const Find& find) {
  start();
  expect_hooked(find("cuMemAllocAsync", false), find("cuMemFreeAsync", false), {});
  expect_hooked(find("cuMemAllocAsync", true), find("cuMemFreeAsync", true),
                {0, to_pointer(cuda::stream_per_thread)});
}

void expect_hooked_by_dlsym(void* handle) {
  expect_hooked_with_either_stream([&](const std::string& name, bool per_thread) {
    return dlsym(handle, (per_thread ? name + "_ptsz" : name).c_str());
  });
}

TEST(Finding, ByLinking) {
  start();
  expect_hooked(reinterpret_cast<void*>(cuMemAllocAsync), reinterpret_cast<void*>(cuMemFreeAsync),
                {});
  expect_hooked(reinterpret_cast<void*>(cuMemAllocAsync_ptsz),
                reinterpret_cast<void*>(cuMemFreeAsync_ptsz),
                {0, to_pointer(cuda::stream_per_thread)});
}

TEST(Finding, ByDlsymInTheDriver) {
  expect_hooked_by_dlsym(driver_library());
}

TEST(Finding, ByDlsymInTheDefaultScope) {
  expect_hooked_by_dlsym(RTLD_DEFAULT);
}

TEST(Finding, ByTheDriversFirstLookup) {
  expect_hooked_with_either_stream([](const char* name, bool per_thread) {
    void* function = nullptr;
    ok(cuGetProcAddress(name, &function, 11080, per_thread ? look_up_per_thread : 0));
    return function;
  });
}

// As CUDA's runtime does.
TEST(Finding, ByTheLookupThatTheLookupGivesForItself) {
  const auto first = reinterpret_cast<LookUp>(dlsym(driver_library(), "cuGetProcAddress_v2"));
  const auto second =
      reinterpret_cast<LookUp>(look_up("cuGetProcAddress", present_version, 0, first));
  expect_hooked_with_either_stream([&](const char* name, bool per_thread) {
    return look_up(name, present_version, per_thread ? look_up_per_thread : 0, second);
  });
  EXPECT_EQ(look_up("cuGetProcAddress", 11080), reinterpret_cast<void*>(cuGetProcAddress));
}

TEST(Finding, PlainAllocationIsServedOnlyIfAskedFor) {
  start();
  Buffer buffer{.size = mib};
  ok(reinterpret_cast<decltype(&cuMemAlloc_v2)>(look_up("cuMemAlloc"))(&buffer.address, mib));
  EXPECT_EQ(is_served(buffer), serves_plain());
  ok(reinterpret_cast<decltype(&cuMemFree_v2)>(look_up("cuMemFree"))(buffer.address));
  EXPECT_EQ(live_bytes() + own_allocations(), 0);
}

TEST(Finding, OtherNamesAndVersionsAreTheDriversOwn) {
  const Stream stream = start();
  EXPECT_TRUE(is_in_driver(dlsym(driver_library(), "cuInit")));
  EXPECT_TRUE(is_in_driver(look_up("cuInit")));
  EXPECT_TRUE(is_in_driver(look_up("cuMemFree", 2000)));
  void* newer = look_up("cuMemAllocAsync", future_version);
  EXPECT_TRUE(is_in_driver(newer));

  Buffer theirs{.size = mib};
  ok(reinterpret_cast<Allocate>(newer)(&theirs.address, mib, stream.handle));
  EXPECT_FALSE(is_served(theirs));
  free_on(stream, theirs);
  served(allocate(mib, stream));
}

TEST(Finding, WhatTheDriverLacksIsNotFound) {
  start();
  int status = 0;
  void* function = &status;
  ok(cuGetProcAddress_v2("cuNothing", &function, present_version, 0, &status));
  EXPECT_TRUE(function == nullptr && status == 1);
  ok(cuGetProcAddress_v2("cuMemFreeAsync", &function, 11000, 0, &status));
  EXPECT_TRUE(function == nullptr && status == 2);
  expect(error_not_found, cuGetProcAddress("cuNothing", &function, present_version, 0));
  expect(cuda::error_invalid_value, cuGetProcAddress_v2("cuInit", nullptr, 2000, 0, nullptr));
  // The hook library has a function of this name.
  for (void* handle : std::array<void*, 2>{driver_library(), RTLD_DEFAULT}) {
    EXPECT_TRUE(dlsym(handle, "cuLaunchGridAsync") == nullptr && dlerror() != nullptr);
  }
}

TEST(Finding, AnUnknownVersionOfAnEssentialCallEndsServing) {
  const Stream stream = start();
  const Buffer before = served(allocate(mib, stream));
  void* newer = nullptr;
  expect_in(said_during([&] { newer = look_up("cuMemFreeAsync", future_version); }),
            "a version of cuMemFreeAsync that this release does not know");
  look_up("cuMemFreeAsync", future_version);  // It says so only once.
  ok(reinterpret_cast<Free>(newer)(allocate(mib, stream).address, stream.handle));
  EXPECT_FALSE(is_served(allocate_plain(mib)));
  free_on(stream, before);
  EXPECT_EQ(live_bytes(), 0);
}

void expect_arguments_up_to(std::uintptr_t last) {
  std::vector<std::uintptr_t> expected;
  while (expected.size() < last) expected.push_back(expected.size() + 1);
  EXPECT_EQ(last_arguments(), expected);
}

TEST(Passing, LongCallsArriveWhole) {
  start();
  const auto at = to_pointer;
  ok(cuLaunchKernel(at(1), 2, 3, 4, 5, 6, 7, 8, at(9), at(10), at(11)));
  expect_arguments_up_to(11);
  ok(cuLaunchCooperativeKernel(at(1), 2, 3, 4, 5, 6, 7, 8, at(9), at(10)));
  expect_arguments_up_to(10);
  ok(cuMemcpyBatchAsync(at(1), at(2), at(3), 4, at(5), at(6), 7, at(8), at(9)));
  expect_arguments_up_to(9);
  ok(cuLibraryLoadData(at(1), at(2), at(3), at(4), 5, at(6), at(7), 8));
  expect_arguments_up_to(8);
}

TEST(Passing, WorkIsCountedOnRequest) {
  const Stream stream = start();
  const DevicePointer buffer = allocate(2, stream).address;
  const auto kernel = reinterpret_cast<decltype(&cuLaunchKernel)>(look_up("cuLaunchKernel"));
  const auto work = [&] {
    ok(kernel(nullptr, 1, 1, 1, 1, 1, 1, 0, stream.handle, nullptr, nullptr));
    for (int i = 0; i < 3; ++i) ok(cuMemsetD8Async(buffer, 7, 1, stream.handle));
    for (int i = 0; i < 2; ++i) ok(cuMemcpyAsync(buffer + 1, buffer, 1, stream.handle));
  };
  work();
  snug_hooks_table.counting = 1;
  work();
  const auto& seen = snug_hooks_table.work_seen;
  EXPECT_EQ((std::vector<std::uintptr_t>{seen[0], seen[1], seen[2]}),
            (std::vector<std::uintptr_t>{1, 2, 3}));
  EXPECT_TRUE(byte_at(to_pointer(buffer + 1)) == std::byte{7});
}

}  // namespace
}  // namespace snug::stand_in
