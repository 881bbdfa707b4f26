#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <utility>

#include "hooks/program.hpp"

namespace snug::stand_in {

// Without its exit handlers, a process ends much sooner under a sanitizer.
enum class Ending : bool { exit, at_once };

// A forked process, whose failures and broken rules fail the test.
class Child {
 public:
  template <typename Body>
  explicit Child(const Body& body, Ending ending = Ending::exit) {
    std::fflush(nullptr);
    process_ = fork();
    if (process_ != 0) return;
    const int failures = count_failures();
    try {
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    for (const std::string& rule : take_violations()) ADD_FAILURE() << rule;
    std::fflush(nullptr);
    const int status = count_failures() > failures ? 1 : 0;
    ending == Ending::exit ? std::exit(status) : _exit(status);
  }

  ~Child() {
    int status = -1;
    waitpid(process_, &status, 0);
    EXPECT_EQ(status, 0) << "from the child";
  }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

 private:
  static int count_failures() {
    return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
  }

  pid_t process_ = 0;
};

// Carries values from one process to another.
class Pipe {
 public:
  Pipe() { ok(pipe(ends_.data())); }
  ~Pipe() {
    for (const int end : ends_) close(end);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  template <typename Value>
  void send(const Value& value) const {
    EXPECT_GT(write(ends_[1], &value, sizeof(value)), 0);
  }

  // Empty if all others have ended without sending. This process can then send no more.
  template <typename Value>
  [[nodiscard]] Value receive() {
    close(std::exchange(ends_[1], -1));
    Value value{};
    EXPECT_GT(read(ends_[0], &value, sizeof(value)), 0);
    return value;
  }

 private:
  std::array<int, 2> ends_{};
};

}  // namespace snug::stand_in
