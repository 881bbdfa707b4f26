#include "backend/device_waits.hpp"

#include <semaphore>

#include "support/failure.hpp"

namespace snug {
namespace {

TEST(DeviceWaits, Case19AnEventPassesWhenTheBlockingCallReturnsAndNobodyElseBlocks) {
  std::binary_semaphore idle(0);
  DeviceWaits waits([&] { idle.acquire(); });
  const EventHandle first{1};
  const EventHandle second{2};
  ASSERT_TRUE(waits.try_record(first));
  EXPECT_FALSE(waits.passed(first));
  EXPECT_FALSE(waits.try_record(second));
  EXPECT_TRUE(waits.passed(second));
  idle.release();
  waits.wait(first);

  ASSERT_TRUE(waits.try_record(second));
  EXPECT_TRUE(waits.passed(first));
  EXPECT_FALSE(waits.passed(second));
  waits.forget(second);
  EXPECT_TRUE(waits.passed(second));
  idle.release();
}

TEST(DeviceWaits, TheDriversErrorReachesWhoeverAsks) {
  DeviceWaits waits([] { fail(Cause::driver, "illegal address"); });
  ASSERT_TRUE(waits.try_record({}));
  EXPECT_TRUE(fails(Cause::driver, "illegal", [&] { waits.wait({}); }));
  EXPECT_TRUE(fails(Cause::driver, "illegal", [&] { waits.passed({}); }));
}

}  // namespace
}  // namespace snug
