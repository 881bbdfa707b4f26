// A daemon closes all descriptors, and its own files then get their numbers.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/rig.hpp"

namespace snug {
namespace {

class ReusedNumber : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends_.data()), 0);
  }
  void TearDown() override {
    for (const int number : {ends_[0], ends_[1], taken_}) close(number);
  }

  void take_over(int number) { taken_ = dup2(ends_[0], number); }
  [[nodiscard]] bool is_still_open() const { return fcntl(taken_, F_GETFD) >= 0; }
  [[nodiscard]] int far_end() const { return ends_[1]; }

 private:
  std::array<int, 2> ends_{};
  int taken_ = -1;
};

Descriptor any_file() {
  return {open("/dev/null", O_RDONLY), "open"};
}

TEST_F(ReusedNumber, IsNotClosed) {
  take_over(any_file().get());
  EXPECT_TRUE(is_still_open());
}

TEST_F(ReusedNumber, IsNotClosedInAForkedChild) {
  const Descriptor replaced = any_file();
  const Descriptor own = any_file();
  take_over(replaced.get());
  const pid_t child = fork();
  if (child == 0) {
    Descriptor::before_fork();
    Descriptor::after_fork(/*in_child=*/true);
    _exit(is_still_open() && fcntl(own.get(), F_GETFD) < 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(ReusedNumber, IsLeftToOurNextFileWithIt) {
  std::optional<Descriptor> first = any_file();
  const int number = first->get();
  std::optional<Descriptor> second(std::in_place, dup2(far_end(), number), "dup2");
  first.reset();
  EXPECT_GE(fcntl(number, F_GETFD), 0);
  second.reset();
  EXPECT_LT(fcntl(number, F_GETFD), 0);
}

TEST_F(ReusedNumber, IsNeitherWrittenToNorReadFrom) {
  const std::string name = "snugalloc-test/" + std::to_string(random_words()[0]);
  const Descriptor listener = listen_as(name);
  Channel::Refusal refusal{};
  const auto connected = Channel::connect(name, refusal, /*wait=*/false);
  if (!connected) FAIL() << "nobody listens";
  const Channel& channel = *connected;
  take_over(channel.descriptor());
  char letter = 'a';
  ASSERT_EQ(write(far_end(), &letter, 1), 1);

  std::vector<Descriptor> pages;
  EXPECT_FALSE(channel.receive(letter, pages));
  EXPECT_FALSE(channel.send(letter));
  EXPECT_TRUE(channel.has_hung_up());
  EXPECT_LT(read(far_end(), &letter, 1), 0);
}

TEST_F(ReusedNumber, IsNotShutDownByARecall) {
  Descriptor end = any_file();
  take_over(end.get());
  const sharing::Lease lease(std::move(end));
  lease.recall();
  char letter = 0;
  EXPECT_LT(read(far_end(), &letter, 1), 0);
  EXPECT_TRUE(lease.has_ended());
}

// The listener with that name, or else a connection that it has accepted.
int number_of(const std::string& name, bool listens) {
  for (int number = 0; number < 1024; ++number) {
    sockaddr_un found{};
    socklen_t size = sizeof(found);
    int is_listener = 0;
    if (getsockname(number, reinterpret_cast<sockaddr*>(&found), &size) != 0) continue;
    size = sizeof(is_listener);
    getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &is_listener, &size);
    if (name == &found.sun_path[1] && (is_listener != 0) == listens) return number;
  }
  throw std::runtime_error("there is no such socket");
}

TEST_F(ReusedNumber, OfAnExportersListenerEndsSharingOnBothSides) {
  {
    Rig rig;
    Instance guest(rig.machine, {});
    const auto share = [&] {
      return rig.runtime->exporter.ticket_for(rig.allocator, rig.allocate(mib));
    };
    const sharing::Ticket ticket = share();
    guest.importer.open(ticket, 0);
    take_over(number_of(sharing::socket_of(ticket.owner), /*listens=*/true));
    EXPECT_TRUE(fails(Cause::unsupported, "has closed the socket", share));
    EXPECT_TRUE(
        fails(Cause::invalid_pointer, "has ended", [&] { guest.importer.open(ticket, 0); }));
  }
  EXPECT_TRUE(is_still_open());
}

TEST_F(ReusedNumber, OfAnImportersConnectionLeavesItsBufferHeld) {
  Rig rig;
  Instance guest(rig.machine, {});
  void* own = rig.allocate(8 * mib);
  const auto ticket = rig.runtime->exporter.ticket_for(rig.allocator, own);
  guest.importer.open(ticket, 0);
  take_over(number_of(sharing::socket_of(ticket.owner), /*listens=*/false));
  ASSERT_EQ(write(far_end(), "a", 1), 1);
  // Once another has had its answer, the exporter has seen to the first.
  Instance(rig.machine, {})
      .importer.open(rig.runtime->exporter.ticket_for(rig.allocator, rig.allocate(mib)), 0);
  rig.free(own);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.allocator.stats().pending(), 8 * mib);
}

}  // namespace
}  // namespace snug
