// What the driver's calls say of a pointer, and its handles for other processes.
#include "hooks/child.hpp"

namespace snug::stand_in {
namespace {

void expect_range(Buffer buffer) {
  const DevicePointer last = buffer.address + buffer.size - 1;
  std::array<Buffer, 3> found{};
  ok(cuMemGetAddressRange_v2(&found[0].address, &found[0].size, last));
  ok(cuPointerGetAttribute(&found[1].address, cuda::pointer_range_start, last));
  ok(cuPointerGetAttribute(&found[1].size, cuda::pointer_range_size, last));
  unsigned type = 0;
  const std::array asked{cuda::pointer_range_size, cuda::pointer_memory_type,
                         cuda::pointer_range_start};
  const std::array<void*, 3> answers{&found[2].size, &type, &found[2].address};
  ok(cuPointerGetAttributes(asked.size(), asked.data(), answers.data(), last));
  EXPECT_EQ(type, memory_type_device);
  for (const Buffer& each : found) {
    EXPECT_EQ(each.address, buffer.address);
    EXPECT_EQ(each.size, buffer.size);
  }
}

void* pool_of(Buffer buffer) {
  void* pool = nullptr;
  ok(cuPointerGetAttribute(static_cast<void*>(&pool), pointer_pool, buffer.address));
  return pool;
}

TEST(Pointers, ARangeIsTheBufferAndNotThePage) {
  const Stream stream = start();
  for (const std::size_t size : {std::size_t{1000}, std::size_t{1000}, (70 * mib) + 1}) {
    expect_range(allocate(size, stream));
    expect_range(allocate_plain(size));
    expect_range(allocate_tensor(size, stream));
  }
  ok(cuMemGetAddressRange_v2(nullptr, nullptr, allocate(mib, stream).address));
  expect(error_not_found, cuMemGetAddressRange_v2(nullptr, nullptr, 0x1000));
}

TEST(Pointers, OnlyAStreamOrderedBufferIsOfTheDefaultPool) {
  const Stream stream = start();
  EXPECT_EQ(pool_of(served(allocate(mib, stream))), default_pool());
  EXPECT_TRUE(pool_of(allocate_plain(mib)) == nullptr);
  EXPECT_TRUE(pool_of(allocate_tensor(mib, stream)) == nullptr);
}

// `make` gives the buffers. The one that is sent lies behind another in its page.
template <typename Make>
void expect_to_open_in_another_process(const Make& make) {
  constexpr std::size_t size = 5000;
  Pipe handles;
  const Child importer([&] {
    const auto handle = handles.receive<IpcHandle>();
    start();
    Buffer buffer{.size = size};
    ok(cuIpcOpenMemHandle_v2(&buffer.address, handle, 1));
    EXPECT_TRUE(byte_at(to_pointer(buffer.address + size - 1)) == std::byte{42});
    expect_range(buffer);
    ok(cuIpcCloseMemHandle(buffer.address));
    expect(cuda::error_invalid_value, cuIpcCloseMemHandle(buffer.address));
  });
  const Stream stream = start();
  make(size, stream);
  const Buffer buffer = served(make(size, stream));
  byte_at(to_pointer(buffer.address + size - 1)) = std::byte{42};
  IpcHandle handle{};
  ok(cuIpcGetMemHandle(&handle, buffer.address));
  handles.send(handle);
}

TEST(Ipc, AFrameworksBufferOpensInAnotherProcess) {
  expect_to_open_in_another_process(
      [](std::size_t size, Stream stream) { return allocate_tensor(size, stream); });
}

TEST(PlainIpc, ABufferOpensInAnotherProcess) {
  expect_to_open_in_another_process(
      [](std::size_t size, Stream /*stream*/) { return allocate_plain(size); });
}

TEST(Ipc, AStreamOrderedBufferHasNoHandle) {
  IpcHandle handle{};
  expect(cuda::error_invalid_value,
         cuIpcGetMemHandle(&handle, served(allocate(mib, start())).address));
}

TEST(Ipc, TheDriversOwnHandlesArriveWhole) {
  start();
  const std::size_t size = mib;
  void* theirs = nullptr;
  ok(cuModuleLoadData(&theirs, &size));
  IpcHandle handle{};
  ok(cuIpcGetMemHandle(&handle, to_address(theirs)));
  DevicePointer opened = 0;
  ok(cuIpcOpenMemHandle_v2(&opened, handle, 1));
  EXPECT_EQ(opened, to_address(theirs));
  ok(cuIpcCloseMemHandle(opened));
  EXPECT_EQ(calls_of("cuIpcCloseMemHandle"), 1);
}

TEST(Pointers, EachBufferHasAnIdOfItsOwn) {
  const auto id_at = [](DevicePointer address) {
    std::uint64_t id = 0;
    ok(cuPointerGetAttribute(&id, 7, address));
    return id;
  };
  const Stream stream = start();
  const Buffer first = served(allocate(kib, stream));
  const std::uint64_t id = id_at(first.address);
  EXPECT_EQ(id_at(first.address + 1000), id);
  EXPECT_NE(id_at(allocate(kib, stream).address), id);
  ok(snug_free(heap(), first.pointer(), stream.handle));
  ASSERT_EQ(allocate(kib, stream).address, first.address);
  EXPECT_NE(id_at(first.address), id);
}

}  // namespace
}  // namespace snug::stand_in
