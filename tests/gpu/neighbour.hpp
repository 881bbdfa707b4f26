#pragma once

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>

#include "base/check.hpp"

namespace snug::gpu {

// Runs neighbour.cpp, which lies beside the test's own program.
class Neighbour {
 public:
  Neighbour() {
    std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("snug_gpu_neighbour");
    std::array<int, 2> ends{};
    SNUG_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int to : {STDIN_FILENO, STDOUT_FILENO}) {
      posix_spawn_file_actions_adddup2(&actions, ends[1], to);
    }
    const std::array<char*, 2> arguments{program.data(), nullptr};
    SNUG_CHECK(
        posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    EXPECT_EQ(read_number(), 0);
  }

  ~Neighbour() {
    close(socket_);
    int status = -1;
    waitpid(process_, &status, 0);
    EXPECT_EQ(status, 0);
  }

  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;

  void start() const { EXPECT_EQ(write(socket_, "\n", 1), 1); }

  // Returns how often it got memory.
  [[nodiscard]] int stop() const {
    shutdown(socket_, SHUT_WR);
    return read_number();
  }

 private:
  [[nodiscard]] int read_number() const {
    std::array<char, 32> line{};
    return read(socket_, line.data(), line.size() - 1) > 0 ? std::stoi(line.data()) : -1;
  }

  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace snug::gpu
