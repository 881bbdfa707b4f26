// The recorder's files: whose they are, and what is in them when things go wrong.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/eventually.hpp"
#include "support/recorded.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

using Names = std::set<std::string>;

std::unique_ptr<Instance> recording_to(
    const std::string& path,
    recording::Recording::Creation creation = recording::Recording::Creation::at_once) {
  auto runtime = std::make_unique<Instance>(Settings{.backend = "host"});
  runtime->recording.start(path, creation);
  return runtime;
}

std::unique_ptr<Instance> as_by_the_setting(const std::string& path) {
  return recording_to(path, recording::Recording::Creation::on_first_request);
}

void make_calls(Instance& runtime, int count) {
  for (int i = 0; i < count; ++i) runtime.free(runtime.heaps.at(0).allocate(100, nullptr), nullptr);
}

std::ptrdiff_t frees_in(const std::string& path) {
  return count_recorded(path, recording::Type::free);
}

bool has_its_end(const std::string& path) {
  return count_recorded(path, recording::Type::end) == 1;
}

// The child's failed expectations are printed, and make its status 1.
template <typename Child>
pid_t run_in_child(const Child& child, int expected_status = 0) {
  wait_until(other_threads_sleep);
  const pid_t process = fork();
  if (process == 0) {
    alarm(60);
    EXPECT_NO_THROW(child());
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  EXPECT_EQ(waitpid(process, &status, 0), process);
  EXPECT_EQ(status, expected_status);
  return process;
}

TEST(Recorder, ACancelledThreadFinishesItsAllocation) {
  const Scratch folder;
  const std::string path = folder / "job.snug";
  Rig rig;
  rig.runtime->recording.start(path, recording::Recording::Creation::on_first_request);
  std::thread([&] {
    pthread_cancel(pthread_self());
    rig.free(rig.allocate(100));  // The first makes the file.
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  rig.runtime->recording.finish();
  EXPECT_EQ(count_recorded(path, recording::Type::free), 1);
}

TEST(Recorder, MakesNoFileUntilSomethingIsAllocated) {
  const Scratch scratch;
  const auto runtime = as_by_the_setting(scratch / "job.snug");
  for (int i = 0; i < 40'000; ++i) runtime->recording.mark_step();
  trim(runtime->heaps.at(0), 0);
  runtime->recording.finish();
  EXPECT_EQ(scratch.names(), Names());
}

TEST(Recorder, RefusesBadPathsAtOnceAndHarmsNoFile) {
  const Scratch scratch;
  std::ofstream(scratch / "train.py") << "import torch";
  ASSERT_EQ(mkfifo((scratch / "pipe").c_str(), 0600), 0);
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "no name"},
      {scratch / "missing/job.snug", "missing/job.snug': No such file"},
      {scratch / "train.py/job.snug", "Not a directory"},
      {scratch / "", "Is a directory"},
      {scratch / "pipe", "not a regular file"},
      {scratch / "train.py", "exists and is no recording"},
      {scratch / "100%", "%% for a percent sign"},
      {scratch / "%,", "%% for a percent sign"},
  };
  for (const auto& each : cases) {
    EXPECT_TRUE(
        fails(Cause::invalid_argument, each.second, [&] { as_by_the_setting(each.first); }));
  }
  EXPECT_EQ(bytes_of_file(scratch / "train.py"), "import torch");
}

TEST(Recorder, ExpandsItsPattern) {
  const Scratch scratch;
  recording_to(scratch / "a,%c%%%p.snug");
  EXPECT_EQ(scratch.names(), Names{fmt::format("a,,%{}.snug", getpid())});
}

TEST(Recorder, AllocatorsWithOnePathKeepTheirFilesApart) {
  const Scratch scratch;
  const std::string path = scratch / "job.snug";
  auto first = as_by_the_setting(path);
  make_calls(*first, 1);
  make_calls(*recording_to(path), 2);
  first.reset();
  make_calls(*as_by_the_setting(path), 3);
  EXPECT_EQ(frees_in(path), 1);
  EXPECT_EQ(frees_in(scratch / fmt::format("job.{}.snug", getpid())), 2);
  EXPECT_EQ(frees_in(scratch / fmt::format("job.{}-2.snug", getpid())), 3);
}

TEST(Recorder, ACallReplacesAnOldRecordingButNotASiblings) {
  const Scratch scratch;
  const std::string path = scratch / "job.snug";
  make_calls(*recording_to(path), 5);
  make_calls(*recording_to(path), 1);
  EXPECT_EQ(frees_in(path), 1);

  std::this_thread::sleep_for(std::chrono::milliseconds(25));  // A tick of the files' clock.
  std::filesystem::remove(path);
  run_in_child([&] { make_calls(*recording_to(path), 2); });
  make_calls(*recording_to(path), 3);
  EXPECT_EQ(frees_in(path), 2);
  EXPECT_EQ(frees_in(scratch / fmt::format("job.{}.snug", getpid())), 3);
}

TEST(Recorder, AForkedChildLeavesItsParentsFileAlone) {
  const Scratch scratch;
  const auto runtime = recording_to(scratch / "parent.snug");
  make_calls(*runtime, 1);
  run_in_child([&] {
    make_calls(*runtime, 10'000);
    runtime->recording.start(scratch / "child.snug", recording::Recording::Creation::at_once);
    make_calls(*runtime, 2);
    runtime->close();
  });
  make_calls(*runtime, 2);
  runtime->recording.finish();
  EXPECT_EQ(frees_in(scratch / "parent.snug"), 3);
  EXPECT_EQ(frees_in(scratch / "child.snug"), 2);
  EXPECT_TRUE(has_its_end(scratch / "parent.snug"));
}

TEST(Recorder, AChildForkedBeforeTheFirstAllocationHasAFileOfItsOwn) {
  const Scratch scratch;
  const auto runtime = as_by_the_setting(scratch / "%p");
  const pid_t child = run_in_child([&] {
    make_calls(*runtime, 2);
    runtime->close();
  });
  EXPECT_EQ(scratch.names(), Names{std::to_string(child)});
  EXPECT_EQ(frees_in(scratch / std::to_string(child)), 2);
}

TEST(Recorder, AKilledProcessLeavesItsFailedRequest) {
  const Scratch scratch;
  run_in_child(
      [&] {
        const auto runtime = as_by_the_setting(scratch / "job.snug");
        make_calls(*runtime, 7);
        EXPECT_TRUE(fails(Cause::out_of_memory, "",
                          [&] { runtime->heaps.at(0).allocate(max_bytes, nullptr); }));
        raise(SIGKILL);
      },
      SIGKILL);
  EXPECT_EQ(frees_in(scratch / "job.snug"), 7);
  EXPECT_EQ(count_recorded(scratch / "job.snug", recording::Type::failure), 1);
  EXPECT_FALSE(has_its_end(scratch / "job.snug"));
}

TEST(Recorder, WritesWhatItHasWithNoFurtherCall) {
  const Scratch scratch;
  const auto runtime = recording_to(scratch / "job.snug");
  make_calls(*runtime, 7);
  wait_until([&] { return frees_in(scratch / "job.snug") == 7; });
  EXPECT_FALSE(has_its_end(scratch / "job.snug"));
}

TEST(Recorder, AWriteErrorStopsItAndFailsNoAllocation) {
  const Scratch scratch;
  run_in_child([&] {
    testing::internal::CaptureStderr();
    const rlimit limit{5000, 5000};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    const auto runtime = recording_to(scratch / "job.snug");
    make_calls(*runtime, 10'000);
    EXPECT_TRUE(fails(Cause::driver, "stopped after 5000 bytes: File too large",
                      [&] { runtime->recording.finish(); }));
    runtime->recording.finish();
    EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 1);
  });
  EXPECT_EQ(bytes_of_file(scratch / "job.snug").size(), 5000);

  EXPECT_TRUE(fails(Cause::driver, "No space left", [] { recording_to("/dev/full"); }));
  const auto runtime = as_by_the_setting("/dev/full");
  make_calls(*runtime, 3);
  EXPECT_TRUE(fails(Cause::driver, "No space left", [&] { runtime->recording.finish(); }));
}

}  // namespace
}  // namespace snug
