// The memory that other libraries take from the driver.
#include <dlfcn.h>

#include <algorithm>
#include "hooks/child.hpp"

namespace snug::stand_in {
namespace {

// Has one of the builds of samples/library.c make a call.
template <typename Function, typename... Arguments>
Result call_from(const char* library, Function* function, Arguments... arguments) {
  const std::array<std::uintptr_t, 4> words{(std::uintptr_t)arguments...};  // NOLINT(*-cast*)
  using Caller = Result(Function*, const std::uintptr_t*);
  return reinterpret_cast<Caller*>(dlsym(dlopen(library, RTLD_NOW), "make_call"))(function,
                                                                                  words.data());
}

cuda::Allocation create_page_from(const char* library, std::size_t size, int device = 0) {
  const cuda::AllocationProperties properties{.location = {.id = device}};
  cuda::Allocation page = 0;
  ok(call_from(library, cuMemCreate, &page, size, &properties, 0));
  return page;
}

Buffer allocate_from_library(const char* library, std::size_t size) {
  Buffer buffer{.size = size};
  ok(call_from(library, cuMemAlloc_v2, &buffer.address, size));
  return buffer;
}

std::string out_of_memory_message() {
  void* pointer = nullptr;
  expect(SNUG_ERROR_OUT_OF_MEMORY, snug_malloc(heap(), 2 * device_bytes, 0, nullptr, &pointer));
  return snug_last_error();
}

TEST(Others, ATransportGetsTheDriversMemoryAndAnswers) {
  const Stream stream = start();
  EXPECT_EQ(is_served(allocate_from_library(SNUG_SOLVER, mib)), serves_plain());
  const Buffer buffer = allocate_from_library(SNUG_TRANSPORT, mib);
  EXPECT_FALSE(is_served(buffer));
  EXPECT_EQ(is_served(allocate_from_library(SNUG_SOLVER, mib)), serves_plain());
  ok(cuMemFree_v2(buffer.address));

  std::size_t size = 0;
  ok(call_from(SNUG_TRANSPORT, cuMemGetAddressRange_v2, nullptr, &size,
               allocate(1000, stream).address));
  EXPECT_EQ(calls_of("cuMemGetAddressRange_v2"), 1);
}

TEST(Others, TheOutOfMemoryMessageNamesThoseWhoHaveMemoryNow) {
  const Stream stream = start();
  allocate(200 * mib, stream);
  const Buffer buffer = allocate_from_library(SNUG_TRANSPORT, 100 * mib);
  const cuda::Allocation page = create_page_from(SNUG_SOLVER, 50 * mib);
  create_page_from(SNUG_SOLVER, 10 * mib, 1);
  expect_in(out_of_memory_message(), "has: 'libnccl.so' 100.00 MiB, 'libsolver.so' 50.00 MiB.");
  ok(cuMemFree_v2(buffer.address));
  expect_in(out_of_memory_message(), "has: 'libsolver.so' 50.00 MiB.");
  ok(cuMemRelease(page));
  EXPECT_EQ(out_of_memory_message().find("Outside"), std::string::npos);
}

TEST(Others, APageIsCountedUntilItIsUnmappedAndReleased) {
  start();
  constexpr std::size_t size = 10 * mib;
  const cuda::Allocation page = create_page_from(SNUG_SOLVER, size);
  DevicePointer range = 0;
  ok(cuMemAddressReserve(&range, size, 0, 0, 0));
  ok(cuMemMap(range, size, 0, page, 0));
  ok(cuMemUnmap(range, size));
  expect_in(out_of_memory_message(), "has: 'libsolver.so' 10.00 MiB.");
  ok(cuMemRelease(page));
  EXPECT_EQ(out_of_memory_message().find("Outside"), std::string::npos);
}

TEST(Others, AResetEndsTheirPlainAllocationsButNotTheirPages) {
  start();
  allocate_from_library(SNUG_TRANSPORT, 100 * mib);
  create_page_from(SNUG_SOLVER, 10 * mib);
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  expect_in(out_of_memory_message(), "has: 'libsolver.so' 10.00 MiB.");
}

// It runs under the heap's lock, and what it takes is the heap's.
TEST(Others, APoolsOwnFunctionGetsTheDriversMemory) {
  const Stream stream = start();
  Buffer spare = served(allocate(mib, stream));
  const snug_pool_options options{
      .struct_size = sizeof(snug_pool_options),
      .allocate =
          [](void* to_free, std::size_t size, int /*device*/) {
            ok(cuMemFree_v2(static_cast<Buffer*>(to_free)->address));
            return allocate_plain(size).pointer();
          },
      .release = [](void* /*context*/, void* pointer, std::size_t /*size*/,
                    int /*device*/) { ok(cuMemFree_v2(to_address(pointer))); },
      .context = &spare};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  ok(snug_use_pool(heap(), pool, nullptr));
  allocate_tensor(4 * mib, stream);
  ok(snug_use_pool(heap(), 0, nullptr));
  EXPECT_EQ(own_allocations(), 1);
  EXPECT_EQ(out_of_memory_message().find("Outside"), std::string::npos);
}

TEST(Others, APoolIsCountedForItsMaker) {
  const Stream stream = start();
  const PoolProperties properties;
  void* pool = nullptr;
  ok(call_from(SNUG_SOLVER, cuMemPoolCreate, &pool, &properties));
  DevicePointer address = 0;
  ok(cuMemAllocFromPoolAsync(&address, 30 * mib, pool, stream.handle));
  expect_in(out_of_memory_message(), "has: 'libsolver.so' 30.00 MiB.");
}

TEST(Others, TheSummaryNamesThemWithTheirPeaks) {
  setenv("SNUGALLOC_SUMMARY", "1", 1);
  const std::string summary = said_during([] {
    const Child child([] {
      const Stream stream = start();
      for (int i = 0; i < 3; ++i) free_on(stream, allocate(8 * mib, stream));
      ok(cuMemFree_v2(allocate_from_library(SNUG_TRANSPORT, 100 * mib).address));
      create_page_from(SNUG_SOLVER, 10 * mib, 1);
      const Child silent([] {});
    });
  });
  expect_in(summary, "cuda:0: the hooks served 3 allocations; the heap had peak live 8.00 MiB");
  expect_in(summary, "cuda:0: outside the heap, at most: 'libnccl.so' 100.00 MiB\n");
  expect_in(summary, "cuda:1: outside the heap, at most: 'libsolver.so' 10.00 MiB\n");
  EXPECT_EQ(std::ranges::count(summary, '\n'), 3);
}

TEST(Others, TheCacheMakesWayForThem) {
  const Stream stream = start();
  const auto fill_cache = [&] {
    free_on(stream, use(served(allocate(most_of_device, stream)), stream));
  };
  fill_cache();
  ok(cuMemFree_v2(allocate_from_library(SNUG_TRANSPORT, most_of_device).address));
  fill_cache();
  ok(cuMemRelease(create_page_from(SNUG_SOLVER, most_of_device)));
  fill_cache();
  void* module = nullptr;
  ok(cuModuleLoadData(&module, &most_of_device));
  ok(cuMemFree_v2(to_address(module)));
  fill_cache();
  DevicePointer address = 0;
  ok(cuMemAllocFromPoolAsync(&address, most_of_device, new_pool(), stream.handle));
}

TEST(Others, ACallIsTriedAgainOnlyIfThereWasACache) {
  const Stream stream = start();
  const Buffer buffer = allocate(most_of_device, stream);
  void* module = nullptr;
  expect(cuda::error_out_of_memory, cuModuleLoadData(&module, &most_of_device));
  EXPECT_EQ(calls_of("cuModuleLoadData"), 1);

  free_on(stream, use(buffer, stream));
  fail_call("cuLaunchKernel", cuda::error_out_of_memory);
  ok(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, stream.handle, nullptr, nullptr));
  EXPECT_EQ(used_bytes(0), 0);
}

TEST(Others, MakingWayBreaksNoCapture) {
  const Stream captured = start();
  const Stream other = new_stream();
  free_on(other, use(allocate(most_of_device, other), other));
  begin_graph(captured);
  allocate(most_of_device, captured);
  end_graph(captured);
}

TEST(Others, AProcessWithMpiKeepsTheDriversMemory) {
  unsetenv("UCX_CUDA_COPY_REG_WHOLE_ALLOC");
  const Stream stream = start();
  ASSERT_NE(dlopen(SNUG_NETWORK, RTLD_NOW), nullptr);
  expect_in(said_during([&] { EXPECT_FALSE(is_served(allocate(mib, stream))); }), "uses MPI");
  EXPECT_FALSE(is_served(allocate_plain(mib)));
}

TEST(Others, WithSafeSettingsItsStreamOrderedAllocationsAreServed) {
  setenv("UCX_CUDA_COPY_REG_WHOLE_ALLOC", "off", 1);
  const Stream stream = start();
  ASSERT_NE(dlopen(SNUG_NETWORK, RTLD_NOW), nullptr);
  served(allocate(mib, stream));
  const std::string said = said_during([] { EXPECT_FALSE(is_served(allocate_plain(mib))); });
  EXPECT_EQ(said.empty(), !serves_plain());
}

}  // namespace
}  // namespace snug::stand_in
