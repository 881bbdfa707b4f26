// A library that fails to start needs a process of its own, so that is in tests/cli/top_test.py.
#include "backend/census.hpp"

#include <cstdlib>

#include "support/failure.hpp"

extern "C" int nvml_stand_in_starts();

namespace snug {
namespace {

using Lines = std::vector<std::string>;

// A line for each device.
Lines census_of(const std::string& machine, std::string_view identity = {}) {
  setenv("SNUG_TEST_NVML", machine.c_str(), 1);
  Lines lines;
  for (const DeviceCensus& device : take_census(identity)) {
    std::string line =
        fmt::format("{} {} {}/{}", device.identity, device.name, device.used, device.total);
    for (const auto& [pid, used] : device.processes)
      line += fmt::format(" {}:{}", pid, used ? std::to_string(*used) : "?");
    lines.push_back(device.error.empty() ? line : device.error);
  }
  return lines;
}

TEST(Census, ListsEachProcessOnce) {
  EXPECT_EQ(census_of("device GPU-a A 100 60 compute 7 10 compute 8 20 graphics 8 20 graphics 9 5 "
                      "device GPU-b B 50 0"),
            (Lines{"GPU-a A 60/100 7:10 8:20 9:5", "GPU-b B 0/50"}));
}

TEST(Census, FindsOneDeviceByItsIdentity) {
  const std::string machine = "device GPU-a A 100 60 device GPU-b B 50 1 compute 7 1";
  EXPECT_EQ(census_of(machine, "GPU-b"), Lines{"GPU-b B 1/50 7:1"});
  EXPECT_EQ(census_of(machine, "GPU-c"), Lines{});
  EXPECT_EQ(census_of("fail count 999", "host"), Lines{});
}

TEST(Census, InstancesStandInPlaceOfTheirDevice) {
  const std::string machine =
      "device GPU-a A 100 60 instance MIG-b B 20 5 compute 7 4 instance MIG-c C 40 0";
  EXPECT_EQ(census_of(machine), (Lines{"GPU-b B 5/20 7:4", "GPU-c C 0/40"}));
  EXPECT_EQ(census_of(machine, "GPU-c"), Lines{"GPU-c C 0/40"});
}

TEST(Census, KeepsUpWithAListThatGrows) {
  std::string machine = "device GPU-a A 100 60 growing";
  for (int pid = 1; pid <= 20; ++pid) machine += fmt::format(" compute {} 1", pid);
  setenv("SNUG_TEST_NVML", machine.c_str(), 1);
  const auto processes = take_census().at(0).processes;
  ASSERT_EQ(processes.size(), 180);
  EXPECT_EQ(processes.back().pid, 180);
}

TEST(Census, LeavesOutWhatIsUnavailable) {
  EXPECT_EQ(census_of("device GPU-a A 100 60 fail memory 3 compute 7 -1 fail graphics 3 "
                      "device GPU-b B 50 1 fail handle 4 "
                      "device GPU-c C 50 1 compute 8 1 fail compute 4"),
            (Lines{"GPU-a A 0/0 7:?", "GPU-c C 1/50"}));
}

TEST(Census, AnErrorStaysWithItsDevice) {
  const std::string machine =
      "device GPU-a A 1 1 fail handle 15 device GPU-b B 1 1 fail memory 999 device GPU-c C 50 1";
  EXPECT_EQ(
      census_of(machine),
      (Lines{"GPU 0: nvmlDeviceGetHandleByIndex_v2 failed: Planted error (15)",
             "GPU 1: nvmlDeviceGetMemoryInfo_v2 failed: Planted error (999)", "GPU-c C 1/50"}));
  EXPECT_EQ(census_of(machine, "GPU-c"), Lines{"GPU-c C 1/50"});
  EXPECT_TRUE(fails(Cause::driver, "(999)", [&] { census_of(machine, "GPU-b"); }));
  EXPECT_TRUE(fails(Cause::driver, "(15)", [&] { census_of(machine, "GPU-a"); }));
}

TEST(Census, AnErrorOfTheWholeDriverIsThrown) {
  EXPECT_TRUE(fails(Cause::driver, "nvmlDeviceGetCount_v2", [] { census_of("fail count 999"); }));
}

TEST(Census, StartsTheLibraryOnce) {
  census_of("");
  census_of("");
  EXPECT_EQ(nvml_stand_in_starts(), 1);
}

}  // namespace
}  // namespace snug
