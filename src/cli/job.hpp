#pragma once

#include "features/neighbours/neighbourhood.hpp"

namespace snug::cli {

// A running process that is asked to do something. Each failure says why it cannot be.
class Job {
 public:
  explicit Job(pid_t pid);

  // One for each device of each of its allocators.
  [[nodiscard]] const std::vector<std::string>& sockets() const { return sockets_; }
  // Returns once the question has been carried out.
  neighbours::Answer ask(const std::string& socket, const neighbours::Question& question = {});

 private:
  void check_running() const;

  pid_t pid_;
  std::vector<std::string> sockets_;
  neighbours::Neighbourhood neighbourhood_;
};

}  // namespace snug::cli
