// Two allocators on one simulated machine stand for two processes. They talk over a real socket.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/eventually.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

struct TwoProcesses : Rig {
  explicit TwoProcesses(const Settings& settings = {}) : Rig({}, settings) {}

  sharing::Ticket ticket_for(void* pointer) {
    return runtime->exporter.ticket_for(allocator, pointer);
  }
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also called for what it does.
  void* open(const sharing::Ticket& ticket) const {
    return to_pointer(guest->importer.open(ticket, 0).address);
  }
  void close(void* pointer) const { guest->importer.close_buffer(to_address(pointer)); }

  void wait_until_nothing_is_held() {
    wait_until([&] {
      trim(allocator, 0);
      return held() == 0;
    });
  }

  std::unique_ptr<Instance> guest = std::make_unique<Instance>(machine, Settings{});
};

TEST(ThreadsSharing, BothSeeTheSameBytesOfAnyBuffer) {
  TwoProcesses rig;
  rig.checkerboard(8, 64 * mib);
  rig.allocate(100);
  // Lent, of more pages than one answer holds, and inside a page.
  for (const std::size_t size : {200 * mib, 300 * mib, std::size_t{1000}}) {
    void* own = rig.allocate(size);
    rig.stamp(own, size, 3);
    const Span theirs = rig.guest->importer.open(rig.ticket_for(own), 0);
    EXPECT_EQ(theirs.size, size);
    EXPECT_TRUE(rig.stamped(to_pointer(theirs.address), size, 3));
    rig.stamp(to_pointer(theirs.address), size, 4);
    EXPECT_TRUE(rig.stamped(own, size, 4));
  }
  EXPECT_GT(rig.allocator.stats().counts.loans, 0);
}

TEST(ThreadsSharing, Case10TheMemoryLivesUntilBothAreDone) {
  TwoProcesses rig;
  void* own = rig.allocate(8 * mib);
  const sharing::Ticket ticket = rig.ticket_for(own);
  void* first = rig.open(ticket);
  void* second = rig.open(ticket);
  rig.free(own);
  rig.close(first);
  rig.launch(second, 8 * mib, rig.streams.create_stream());
  EXPECT_TRUE(fails(Cause::invalid_pointer, "has freed it", [&] { rig.open(ticket); }));
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.allocator.stats().pending(), 8 * mib);
  rig.free(rig.allocate(8 * mib));
  rig.close(second);
  rig.wait_until_nothing_is_held();
  EXPECT_TRUE(fails(Cause::invalid_pointer, "no imported buffer", [&] { rig.close(second); }));
}

TEST(ThreadsSharing, EitherSideMayEndFirst) {
  TwoProcesses rig;
  void* own = rig.allocate(8 * mib);
  rig.open(rig.ticket_for(own));
  rig.free(own);
  rig.guest = std::make_unique<Instance>(rig.machine, Settings{});
  rig.wait_until_nothing_is_held();

  void* theirs = rig.guest->heaps.at(0).allocate(8 * mib, nullptr);
  rig.stamp(theirs, 8 * mib, 5);
  const auto ticket = rig.guest->exporter.ticket_for(rig.guest->heaps.at(0), theirs);
  const Address opened = rig.runtime->importer.open(ticket, 0).address;
  rig.guest.reset();
  EXPECT_TRUE(rig.stamped(to_pointer(opened), 8 * mib, 5));
  EXPECT_TRUE(
      fails(Cause::invalid_pointer, "has ended", [&] { rig.runtime->importer.open(ticket, 0); }));
  rig.runtime->importer.close_buffer(opened);
  rig.runtime->importer.trim();
}

TEST(ThreadsSharing, Case17APageIsImportedOnceForAllItsBuffersAndForTheNextSending) {
  TwoProcesses rig;
  const auto imports = [&] { return rig.machine->calls(sim::Call::import_page); };
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = open_files();
  for (int i = 0; i < 64; ++i) rig.open(rig.ticket_for(rig.allocate(64 * kib)));
  EXPECT_EQ(imports(), 2);
  // The listener, and the two ends of the connection.
  wait_until([&] { return open_files() == before + 3; });

  void* bucket = rig.allocate(2 * gib);
  rig.close(rig.open(rig.ticket_for(bucket)));
  const std::uint64_t after_first = imports();
  const auto start = std::chrono::steady_clock::now();
  rig.close(rig.open(rig.ticket_for(bucket)));
  // A slow machine may have let the pages go meanwhile.
  EXPECT_TRUE(imports() == after_first ||
              std::chrono::steady_clock::now() - start > sharing::lingering / 2);
}

TEST(ThreadsSharing, ASpentDescriptorStaysOpenOnlyWhileThereAreManyToSpare) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit low{256, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  sharing::SpentFiles spent;
  spent.add(Descriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 200), "fcntl"));
  EXPECT_TRUE(spent.empty());
  spent.add(Descriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "fcntl"));
  EXPECT_FALSE(spent.empty());
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

TEST(ThreadsSharing, APageThatLingersNeverStandsInForItsSuccessor) {
  TwoProcesses rig;
  for (std::uint8_t round = 1; round < 6; ++round) {
    const std::size_t size = (40 + (round % 3 * 14U)) * mib;
    void* own = rig.allocate(size);
    rig.stamp(own, size, round);
    void* theirs = rig.open(rig.ticket_for(own));
    EXPECT_TRUE(rig.stamped(theirs, size, round));
    rig.close(theirs);
    rig.free(own);
    rig.wait_until_nothing_is_held();
  }
  // With no further call.
  wait_until([&] { return rig.outstanding().page_bytes == 0; });
}

TEST(ThreadsSharing, ARequestRecallsThePagesThatLingerElsewhere) {
  Rig rig({.capacity = 256 * mib});
  Instance guest(rig.machine, Settings{});
  void* own = rig.allocate(200 * mib);
  const auto ticket = rig.runtime->exporter.ticket_for(rig.allocator, own);
  guest.importer.close_buffer(guest.importer.open(ticket, 0).address);
  rig.free(own);
  wait_until([&] {
    trim(rig.allocator, 0);
    return rig.held() == 0;
  });
  EXPECT_NO_THROW(rig.allocate(200 * mib));
}

TEST(ThreadsSharing, ARecallHasTheImporterUnmapWhatLingersButNothingThatIsOpen) {
  TwoProcesses rig;
  void* kept = rig.allocate(mib);
  rig.stamp(kept, mib, 9);
  void* theirs = rig.open(rig.ticket_for(kept));
  for (int round = 0; round < 3; ++round) {
    void* own = rig.allocate(200 * mib);
    rig.close(rig.open(rig.ticket_for(own)));
    rig.free(own);
    wait_until([&] {
      trim(rig.allocator, 0);
      return rig.held() == 2 * mib;
    });
    const auto start = std::chrono::steady_clock::now();
    rig.runtime->exporter.recall();
    // A slow machine may miss the deadline.
    EXPECT_TRUE(rig.outstanding().page_bytes == 2 * mib ||
                std::chrono::steady_clock::now() - start >= sharing::recall_deadline);
  }
  EXPECT_TRUE(rig.stamped(theirs, mib, 9));
}

TEST(ThreadsSharing, ATicketIsGoodForOneBufferOnly) {
  TwoProcesses rig;
  void* own = rig.allocate(mib);
  sharing::Ticket ticket = rig.ticket_for(own);
  rig.free(own);
  ASSERT_EQ(rig.allocate(mib), own);
  rig.ticket_for(own);
  EXPECT_TRUE(fails(Cause::invalid_pointer, "has freed it", [&] { rig.open(ticket); }));
  ticket.mark = {};
  EXPECT_TRUE(fails(Cause::invalid_argument, "no ticket", [&] { rig.open(ticket); }));
  TwoProcesses plain(with_segments);
  EXPECT_TRUE(
      fails(Cause::unsupported, "only the paged", [&] { plain.ticket_for(plain.allocate(1)); }));
}

TEST(ThreadsSharing, AFailedImportHoldsNothing) {
  using enum sim::Call;
  for (const sim::Call call : {export_page, reserve, import_page, map, set_access}) {
    TwoProcesses rig;
    void* own = rig.allocate(200 * mib);
    rig.machine->inject(call, call == reserve ? 0 : 5);
    EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.open(rig.ticket_for(own)); }));
    rig.close(rig.open(rig.ticket_for(own)));
    rig.free(own);
    rig.wait_until_nothing_is_held();
  }
}

TEST(ThreadsSharing, SleepAndCaptureAreNotDisturbed) {
  TwoProcesses rig;
  void* own = rig.use_in(rig.new_pool({.tag = "shared"}), mib);
  void* theirs = rig.open(rig.ticket_for(own));
  EXPECT_TRUE(fails(Cause::invalid_argument, "another process",
                    [&] { rig.runtime->sleeping.sleep("shared", true); }));
  const PoolId graph = rig.guest->pools().add({});
  StreamHandle stream = rig.streams.create_stream();
  rig.guest->graphs.begin_capture(graph, 0);
  rig.streams.set_capturing(stream, true);
  rig.close(theirs);
  rig.streams.set_capturing(stream, false);
  rig.guest->graphs.end_capture(graph, 0);
  rig.free(own);
  rig.wait_until_nothing_is_held();
}

// Presents a ticket to this test's own exporter, without the importer's check of who that is.
bool goes_unanswered(const sharing::Ticket& ticket) {
  const std::string name =
      fmt::format("snugalloc-{:016x}{:016x}", ticket.owner[0], ticket.owner[1]);
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  const int own = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (connect(own, reinterpret_cast<sockaddr*>(&address), size) != 0) return false;
  const sharing::Question question{.address = ticket.address, .secret = ticket.secret};
  send(own, &question, sizeof(question), MSG_NOSIGNAL);
  sharing::Answer answer;
  return recv(own, &answer, sizeof(answer), 0) <= 0;
}

TEST(Sharing, AnotherUserGetsNoAnswer) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  TwoProcesses rig;
  const sharing::Ticket ticket = rig.ticket_for(rig.allocate(mib));
  rig.close(rig.open(ticket));
  constexpr uid_t nobody = 65534;
  wait_until(other_threads_sleep);
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = seteuid(nobody) == 0 && fails(Cause::invalid_argument, "another user",
                                                       [&] { sharing::connect_to(ticket.owner); });
    _exit(refused && goes_unanswered(ticket) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace snug
