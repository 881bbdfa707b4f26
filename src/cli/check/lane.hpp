#pragma once

#include <list>

#include "cli/check/bench.hpp"

namespace snug::cli::check {

struct Task : Subject {
  // Returns the detail of its pass. It may describe its device in the object.
  std::function<std::string(Bench&, Json& device)> run;
  std::chrono::seconds limit{10};  // After which it has hung.
  bool is_needed = false;          // If it does not pass, no later one can be checked.
  bool needs_partner = false;
};

// Checks that run one after the other in a child process. Starting a driver takes seconds, so they
// share one until a check fails, and the next then gets a new one.
class Lane {
 public:
  Lane(std::string backend, std::vector<Task> tasks, Deadline end)
      : backend_(std::move(backend)), tasks_(std::move(tasks)), end_(end) {}

  // Does not wait. False once every check has its result.
  bool advance();

  std::vector<Result> results;
  Json device = Json::object();

 private:
  void work() const;
  void take(const Json& message, std::string output);
  void give_up(const Stop& why);

  std::string backend_;
  std::vector<Task> tasks_;
  Deadline end_;
  std::optional<Child> child_;
  Deadline hung_at_;
};

// Side by side.
void finish(std::list<Lane>& lanes);

}  // namespace snug::cli::check
