// A daemon closes all descriptors, and its own files then get their numbers.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/channel.hpp"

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
  const Channel channel = Channel::connect(name, refusal, /*wait=*/false).value();
  take_over(channel.descriptor());
  char letter = 'a';
  ASSERT_EQ(write(far_end(), &letter, 1), 1);

  std::vector<Descriptor> pages;
  EXPECT_FALSE(channel.receive(letter, pages));
  EXPECT_FALSE(channel.send(letter));
  EXPECT_TRUE(channel.has_hung_up());
  EXPECT_LT(read(far_end(), &letter, 1), 0);
}

}  // namespace
}  // namespace snug
