#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "backend/host/system.hpp"
#include "support/failure.hpp"
#include "support/instance.hpp"
#include "support/resident.hpp"

namespace snug {
namespace {

using MadeUpFiles = std::map<std::string, std::string>;

template <typename Ask>
std::size_t answer_with(const MadeUpFiles& files, const Ask& ask) {
  const auto root =
      std::filesystem::path(testing::TempDir()) / fmt::format("snug-root-{}", getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::size_t answer = ask(root);
  std::filesystem::remove_all(root);
  return answer;
}

// What a machine of 64 GiB leaves to a process that sees these files.
std::size_t usable_with(const MadeUpFiles& files) {
  return answer_with(files, std::bind_front(host::usable_memory, 64 * gib));
}

TEST(HostMemory, IsWhatTheContainerAndItsAncestorsAllow) {
  const std::string groups = "proc/self/cgroup";
  EXPECT_EQ(usable_with({}), 64 * gib);
  EXPECT_EQ(usable_with({{groups, "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}), 64 * gib);
  EXPECT_EQ(usable_with({{groups, "0::/\n"}, {"sys/fs/cgroup/memory.max", "1073741824\n"}}), gib);
  EXPECT_EQ(usable_with({{groups, "0::/pod/job\n"},
                         {"sys/fs/cgroup/pod/memory.max", "1073741824\n"},
                         {"sys/fs/cgroup/pod/job/memory.max", "2147483648\n"}}),
            gib);
  EXPECT_EQ(usable_with({{groups, "5:cpu,cpuacct:/x\n4:memory:/docker/abc\nnonsense\n0::/\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n"}}),
            gib);
  EXPECT_EQ(usable_with({{groups, "4:memory:/\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
            64 * gib);
}

TEST(HostMemory, AvailableIsTheLeastThatIsLeftWithFileCachesAsFree) {
  MadeUpFiles files;
  const auto after = [&](const MadeUpFiles& changed) {
    for (const auto& [name, text] : changed) files[name] = text;
    return answer_with(files, host::available_memory);
  };
  EXPECT_EQ(after({}), unlimited);
  EXPECT_EQ(after({{"proc/meminfo", "MemTotal: 99 kB\nMemFree: 1 kB\nMemAvailable:  8 kB\n"}}),
            8 * kib);
  EXPECT_EQ(after({{"proc/self/cgroup", "0::/pod/job\n"},
                   {"sys/fs/cgroup/pod/job/memory.max", "max\n"},
                   {"sys/fs/cgroup/pod/memory.max", "5000\n"},
                   {"sys/fs/cgroup/pod/memory.current", "6000\n"}}),
            0);
  EXPECT_EQ(after({{"sys/fs/cgroup/pod/memory.stat",
                    "anon 1\ninactive_anon 9\ninactive_file 2000\nactive_file 300\n"}}),
            1300);
  EXPECT_EQ(after({{"proc/self/cgroup", "4:memory:/\n"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"},
                   {"sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n"},
                   {"sys/fs/cgroup/memory/memory.stat",
                    "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 30\n"}}),
            1230);
  EXPECT_EQ(after({{"proc/meminfo", "MemAvailable: 1 kB\n"}}), kib);
}

TEST(HostMemory, TheDefaultLimitIsFourFifthsOrEightGibibytesIfUnknown) {
  EXPECT_EQ(Amount::share(0.8).of(host::usable_memory(0, "/no/such/root")), 8 * gib);
  Instance runtime(Settings{.backend = "host"});
  EXPECT_EQ(runtime.heaps.at(0).limits().soft, Amount::share(0.8).of(host::unclaimed().total));
}

TEST(HostMemory, NoMoreIsPromisedThanThereIsAndAFailureIsNotCounted) {
  Instance first(Settings{.backend = "host"});
  Instance second(Settings{.backend = "host", .strategy = StrategyName::buffers});
  const std::size_t most = host::unclaimed().total / 4 * 3;
  first.heaps.at(0).allocate(most, nullptr);
  EXPECT_TRUE(fails(Cause::out_of_memory, "may use only",
                    [&] { second.heaps.at(0).allocate(most, nullptr); }));
  EXPECT_EQ(second.heaps.at(0).stats().live.all.peak(), 0);
}

TEST(HostMemory, OneKindGivesUpItsCacheForAnotherButNotInVain) {
  Instance runtime(Settings{.backend = "host", .strategy = StrategyName::buffers});
  const std::size_t fifth = host::unclaimed().total / 5;
  LockedHeap& managed = runtime.heaps.at(0, Kind::managed);
  managed.allocate(fifth, nullptr);
  managed.free(managed.allocate(2 * fifth, nullptr), nullptr);
  EXPECT_TRUE(fails(Cause::out_of_memory, "",
                    [&] { runtime.heaps.at(0).allocate(9 * fifth / 2, nullptr); }));
  EXPECT_GE(managed.stats().cached(), 2 * fifth);
  runtime.heaps.at(0).allocate(3 * fifth, nullptr);
  EXPECT_EQ(managed.stats().cached(), 0);
}

TEST(HostMemory, ComesInHugePagesAndGoesBackToTheSystem) {
  std::string mode;
  std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), mode);
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::buffers}) {
    Instance runtime(Settings{.backend = "host", .strategy = strategy, .memory_limit = 0});
    void* array = runtime.heaps.at(0).allocate(256 * mib, nullptr);
    std::memset(array, 1, 256 * mib);
    EXPECT_EQ(to_address(array) % host::huge_page, 0);
    if (!mode.empty() && mode.find("[never]") == std::string::npos) {
      EXPECT_GT(kernel_figure("/proc/self/smaps_rollup", "AnonHugePages:"), 0);
    }
    const std::size_t resident = resident_bytes();
    runtime.free(array, nullptr);
    EXPECT_LE(resident_bytes(), resident - (250 * mib));
  }
}

TEST(HostMemory, TheWiredLimitLocksWhatTheSystemAllows) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer turns munlock off";
#endif
  rlimit allowed{};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &allowed), 0);
  if (allowed.rlim_cur < 4 * mib) GTEST_SKIP() << "this user may lock less than 4 MiB";
  const auto locked = [] { return kernel_figure("/proc/self/status", "VmLck:"); };
  Instance runtime(Settings{.backend = "host", .wired_limit = 4 * mib});
  LockedHeap& heap = runtime.heaps.at(0);
  heap.allocate(64 * mib, nullptr);
  EXPECT_EQ(locked(), 4 * mib);
  HeapLock(heap).memory().set_wired_limit(unlimited);
  EXPECT_EQ(locked(), HeapLock(heap).memory().wired());
  HeapLock(heap).memory().set_wired_limit(0);
  EXPECT_EQ(locked(), 0);
}

TEST(HostSystem, MemoryForPinningIsSharedWithForkedChildren) {
  const Span span{host::map(5 * mib), 5 * mib};
  host::share_with_children(span);
  host::populate(span);
  auto* bytes = static_cast<volatile char*>(to_pointer(span.address));
  bytes[span.size - 1] = 1;
  const pid_t child = fork();
  if (child == 0) {
    bytes[0] = static_cast<char>(bytes[span.size - 1] + 1);
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_EQ(bytes[0], 2);
  host::unreserve(span);
}

// The sanitizers need mappings of their own, and turn mlockall off.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(HostSystem, PagesGoBackWhenTheProcessHasNoMappingsLeft) {
  std::size_t most = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> most;
  if (most == 0 || most > 300'000) GTEST_SKIP() << "vm.max_map_count is out of reach";
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const Span span{host::map(6 * mib), 6 * mib};
  const Span middle{span.address + (2 * mib), 2 * mib};
  std::memset(to_pointer(span.address), 1, span.size);

  const Span stripes{host::reserve(2 * most * page), 2 * most * page};
  Address at = stripes.address;
  while (at < stripes.end() && mprotect(to_pointer(at), page, PROT_READ) == 0) at += 2 * page;
  EXPECT_NO_THROW(host::decommit(middle));
  host::unreserve(stripes);

  std::vector<unsigned char> resident(middle.size / page);
  ASSERT_EQ(mincore(to_pointer(middle.address), middle.size, resident.data()), 0);
  EXPECT_TRUE(std::ranges::none_of(resident, [](unsigned char each) { return (each & 1) != 0; }));
  host::unreserve(span);
}

TEST(HostSystem, TheLimitOnLockedMemoryCountsAsRunningOut) {
  constexpr int cannot_tell = 77;
  const pid_t child = fork();
  if (child == 0) {
    constexpr uid_t nobody = 65534;  // The limit does not bind root.
    const rlimit limit{mib, mib};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || (geteuid() == 0 && setuid(nobody) != 0) ||
        mlockall(MCL_FUTURE) != 0) {
      _exit(cannot_tell);
    }
    _exit(fails(Cause::out_of_memory, "mmap", [] { host::reserve(64 * mib); }) ? 0 : 1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  if (WEXITSTATUS(status) == cannot_tell) GTEST_SKIP() << "this user cannot lock memory";
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace snug
