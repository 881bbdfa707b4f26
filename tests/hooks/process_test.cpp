// Forks, and the end of the process.
#include "hooks/child.hpp"

namespace snug::stand_in {
namespace {

TEST(Fork, AChildOfAStartedDriverGetsItsRefusals) {
  const Stream stream = start();
  const Buffer buffer = allocate(mib, stream);
  free_on(stream, allocate(mib, stream));
  {
    const Child child([&] {
      DevicePointer address = 0;
      expect(error_not_initialized, cuMemAllocAsync(&address, mib, stream.handle));
      expect(error_not_initialized, cuMemAlloc_v2(&address, mib));
      expect(error_not_initialized, cuMemFreeAsync(buffer.address, stream.handle));
    });
  }
  free_on(stream, served(buffer));
  served(allocate(mib, stream));
}

// Libraries look their entry points up as they load, and launchers fork after that.
TEST(Fork, AChildThatStartsTheDriverItselfIsServed) {
  void* function = nullptr;
  ok(cuGetProcAddress_v2("cuMemAllocAsync", &function, present_version, 0, nullptr));
  const Child child([] { served(allocate(mib, start())); });
}

// A static object that was made before the first call is destroyed after the heap's exit handler.
TEST(Exit, AStaticDestructorMayStillFreeAndAllocate) {
  static Stream stream;
  static Buffer ordered;
  static Buffer plain;
  const Child child([] {
    ok(std::atexit([] {
      DevicePointer late = 0;
      const bool good = cuMemFreeAsync(ordered.address, stream.handle) == cuda::success &&
                        cuMemFree_v2(plain.address) == cuda::success &&
                        cuMemAllocAsync(&late, mib, stream.handle) == cuda::success &&
                        cuMemFreeAsync(late, stream.handle) == cuda::success &&
                        cuStreamDestroy_v2(stream.handle) == cuda::success &&
                        cuDevicePrimaryCtxReset_v2(0) == cuda::success;
      if (!good || !take_violations().empty()) _exit(1);
    }));
    stream = start();
    ordered = use(served(allocate(mib, stream)), stream);
    plain = allocate_plain(mib);
  });
}

}  // namespace
}  // namespace snug::stand_in
