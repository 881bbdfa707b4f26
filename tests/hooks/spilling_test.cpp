// Programs that are larger than the device, under the spill setting.
#include <dlfcn.h>

#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

template <std::size_t Size>
void* list_of(std::array<void*, Size>& pointers) {
  return static_cast<void*>(pointers.data());
}

// Two buffers that do not fit the device together. The second starts partly on the host.
class Spilling : public testing::Test {
 protected:
  void SetUp() override {
    ok(snug_configure("spill:2GiB"));
    stream = start();
    let_polling_wait();
    first = use(allocate(most_of_device, stream), stream);
    expect_in(said_during([&] { second = allocate(most_of_device, stream); }), "spilling up to");
    for (const Buffer& each : {first, second}) byte_at(end_of(each)) = mark_of(each);
    run(first);
  }

  void TearDown() override {
    for (const Buffer& each : {first, second}) EXPECT_EQ(byte_at(end_of(each)), mark_of(each));
  }

  static void* end_of(Buffer buffer) { return to_pointer(buffer.address + buffer.size - 1); }
  [[nodiscard]] std::byte mark_of(Buffer buffer) const {
    return std::byte{buffer.address == first.address ? std::uint8_t{1} : std::uint8_t{2}};
  }

  // Zero if there is none.
  static DevicePointer spilled_part_of(Buffer buffer) {
    for (std::size_t at = 0; at < buffer.size; at += 2 * mib) {
      if (is_on_host(to_pointer(buffer.address + at))) return buffer.address + at;
    }
    return 0;
  }
  static bool is_resident(Buffer buffer) { return spilled_part_of(buffer) == 0; }

  void run(Buffer buffer) {
    std::array<void*, 1> parameters{&buffer.address};
    ok(cuLaunchKernel(&plain, 1, 1, 1, 1, 1, 1, 0, stream.handle, list_of(parameters), nullptr));
  }

  void expect_no_moves(std::string_view reason) {
    const std::string said = said_during([&] {
      run(second);
      run(second);
    });
    expect_in(said, reason);
    EXPECT_EQ(std::ranges::count(said, '\n'), 1);
    EXPECT_FALSE(is_resident(second));
  }

  Kernel plain{{sizeof(DevicePointer)}};
  Stream stream;
  Buffer first;
  Buffer second;
};

TEST_F(Spilling, ALaunchFetchesItsBufferAfterQueuedWork) {
  use(first, stream);
  EXPECT_FALSE(is_resident(second));
  run(second);
  EXPECT_TRUE(is_resident(second));
  EXPECT_FALSE(is_busy(stream));
  run(first);
  EXPECT_TRUE(is_resident(first));
}

TEST_F(Spilling, PointersAreFoundInEveryFormOfLaunch) {
  struct {
    std::uint64_t count = 7;
    DevicePointer inside = 0;
  } arguments{.inside = second.address + 12345};
  int flag = 0;
  Kernel of_library{{sizeof(flag), sizeof(arguments)}, true};
  std::array<void*, 2> parameters{&flag, &arguments};
  const std::array<unsigned, 16> configuration{4, 1, 1};
  ok(cuLaunchKernelEx(configuration.data(), &of_library, list_of(parameters), nullptr));
  EXPECT_TRUE(is_resident(second));

  arguments.inside = first.address;
  std::size_t size = sizeof(arguments);
  std::array<void*, 5> extra{to_pointer(cuda::launch_buffer), &arguments,
                             to_pointer(cuda::launch_buffer_size), &size, nullptr};
  ok(cuLaunchKernel(&plain, 1, 1, 1, 1, 1, 1, 0, stream.handle, nullptr, list_of(extra)));
  EXPECT_TRUE(is_resident(first));

  arguments.inside = second.address;
  ok(cuLaunchCooperativeKernel(&of_library, 1, 1, 1, 1, 1, 1, 0, stream.handle,
                               list_of(parameters)));
  EXPECT_TRUE(is_resident(second));
}

TEST_F(Spilling, AHandleThatPassesToAnotherKernelIsAskedAboutAgain) {
  Kernel kernel{{8, 8, 8}};
  std::array<void*, 3> three{&first.address, &first.address, &first.address};
  ok(cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, stream.handle, list_of(three), nullptr));
  kernel = {{8}, true};
  std::array<void*, 3> one{&second.address, to_pointer(8), to_pointer(8)};
  ok(cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, stream.handle, list_of(one), nullptr));
  EXPECT_TRUE(is_resident(second));
}

TEST_F(Spilling, AGraphFetchesWhatItsNodesName) {
  std::array<void*, 1> parameters{&second.address};
  Graph inner{{.call = {.function = &plain, .parameters = parameters.data()}}};
  Graph outer{{.type = cuda::node_graph, .child = &inner}};
  Graph filling{{.type = cuda::node_fill, .filled = first.address}};
  for (const auto& [graph, buffer] : {std::pair(&outer, second), std::pair(&filling, first)}) {
    void* executable = nullptr;
    ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    EXPECT_FALSE(is_resident(buffer));
    ok(cuGraphLaunch(executable, stream.handle));
    EXPECT_TRUE(is_resident(buffer));
    ok(cuGraphExecDestroy(executable));
  }
}

TEST_F(Spilling, NothingMovesDuringACapture) {
  const Stream captured = new_stream();
  begin_graph(captured);
  run(second);
  EXPECT_FALSE(is_resident(second));
  end_graph(captured);
  run(second);
  EXPECT_TRUE(is_resident(second));
}

TEST_F(Spilling, ShortWorkRunsInPlace) {
  const DevicePointer late = spilled_part_of(second);
  ok(cuMemsetD8Async(late, 9, kib, stream.handle));
  ok(cuStreamWriteValue32_v2(stream.handle, late, 5, 0));
  EXPECT_TRUE(is_on_host(to_pointer(late)));
  run(second);
  EXPECT_EQ(byte_at(to_pointer(late)), std::byte{5});
  EXPECT_EQ(byte_at(to_pointer(late + 4)), std::byte{9});
}

TEST_F(Spilling, ASpilledBufferIsStillDeviceMemory) {
  const DevicePointer address = spilled_part_of(second);
  ASSERT_NE(address, 0);
  unsigned type = 0;
  ok(cuPointerGetAttribute(&type, cuda::pointer_memory_type, address));
  EXPECT_EQ(type, cuda::memory_type_device);
  type = 0;
  const std::array<void*, 1> answers{&type};
  ok(cuPointerGetAttributes(1, &cuda::pointer_memory_type, answers.data(), address));
  EXPECT_EQ(type, cuda::memory_type_device);
}

TEST_F(Spilling, LiveBuffersMakeWayForAnotherLibrary) {
  const std::size_t size = 600 * mib;
  void* module = nullptr;
  ok(cuModuleLoadData(&module, &size));
  EXPECT_FALSE(is_resident(first));
  const std::size_t too_much = device_bytes;
  expect(cuda::error_out_of_memory, cuModuleLoadData(&module, &too_much));
}

TEST_F(Spilling, ABufferWhosePageALibraryHasRetainedStays) {
  cuda::Allocation page = 0;
  ok(cuMemRetainAllocationHandle(&page, first.address));
  run(second);
  EXPECT_TRUE(is_resident(first));
}

TEST_F(Spilling, AContextOfTheProgramsOwnEndsTheMoves) {
  cuda::Context own = nullptr;
  ok(cuCtxCreate_v2(&own, 0, 0));
  use_device(0);
  expect_no_moves("a CUDA context of its own");
  const std::array<const void*, 1> pointers{second.pointer()};
  expect(SNUG_ERROR_UNSUPPORTED, snug_make_resident(heap(), 0, pointers.data(), 1));
  EXPECT_FALSE(is_resident(second));
}

TEST_F(Spilling, AnUnknownWayToQueueWorkEndsTheMoves) {
  void* function = nullptr;
  ok(cuGetProcAddress("cuLaunchSomehow", &function, future_version, 0));
  expect_no_moves("does not know");
}

TEST_F(Spilling, APeerEndsTheMoves) {
  cuda::Context owner = use_device(0);
  use_device(1);
  ok(cuCtxEnablePeerAccess(owner, 0));
  use_device(0);
  expect_no_moves("another device can reach them");
  launch({.device = 1}, second.pointer(), second.size);
}

TEST_F(Spilling, WorkIsRefusedWhileAMoveHasLeftPagesUnmappedButAResetIsNot) {
  fail_every_call("cuMemSetAccess", cuda::error_out_of_memory, /*after=*/0);
  std::array<void*, 1> parameters{&second.address};
  const std::string said = said_during([&] {
    EXPECT_NE(
        cuLaunchKernel(&plain, 1, 1, 1, 1, 1, 1, 0, stream.handle, list_of(parameters), nullptr),
        cuda::success);
  });
  expect_in(said, "with their contents whole");
  expect_in(said_during([] { ok(cuDevicePrimaryCtxReset_v2(0)); }), "with their contents whole");
  take_failed_call();
  use_device(0);
  stream = new_stream();
  run({});
}

TEST_F(Spilling, NoPageMovesOnceANetworkLibraryHasBeenLoaded) {
  ASSERT_NE(dlopen(SNUG_NETWORK, RTLD_NOW), nullptr);
  expect_no_moves("MPI, UCX or libfabric");
}

TEST_F(Spilling, PagesMoveAgainAfterAReset) {
  run(second);
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  stream = new_stream();
  for (const Buffer& each : {first, second}) {
    run(each);
    EXPECT_TRUE(is_resident(each));
  }
}

}  // namespace
}  // namespace snug::stand_in
