#pragma once

#include <vector>

#include "model/dice.hpp"
#include "model/user.hpp"

namespace snug::model {

// A User whose machine, settings and operations are chosen by dice. Each program leaves out some
// kinds of operation, since those that are left then get into deeper states.
class RandomProgram {
 public:
  // One that `spills` has too little device memory, and the spill setting.
  RandomProgram(Dice& dice, bool spills);

  // Stops early if the dice are spent. Checks the statistics every few operations, and at the end.
  void run(std::size_t operations);
  void allow_idle_reclaim() { allow(20, &RandomProgram::look_for_unused_memory); }

  [[nodiscard]] const User& user() const { return user_; }
  [[nodiscard]] std::size_t done() const { return done_; }

 private:
  using Operation = void (RandomProgram::*)();

  void allow(std::size_t weight, Operation operation) {
    menu_.insert(menu_.end(), weight, operation);
  }
  void choose_operations();
  void choose_spilling_operations();
  void plan_faults(Operation operation);

  std::size_t some_lane() { return dice_.below(user_.lanes().size()); }
  int some_device() { return user_.lanes()[some_lane()].device; }
  std::size_t some_size();
  Kind some_kind();
  // These give zero if there is none.
  Address some_buffer();
  Address some_awake_buffer();
  std::vector<Address> some_buffers();
  PoolId some_pool(bool for_graphs);

  void allocate();
  void free();
  void use();
  void transfer();
  void finish_work();
  void replace_stream();
  void trim();
  void look_for_unused_memory() { user_.look_for_unused_memory(); }
  void set_limit();
  void do_a_chore();
  void change_pools();
  void bring_back();
  void capture();
  void launch_graphs();
  void sleep_or_wake();
  void share();
  void run_kernel();
  void run_loop();
  void calm_down();
  void free_and_read();
  void make_resident();
  void stall();
  void expose();

  Dice& dice_;
  const Setup setup_;
  User user_;
  const std::size_t size_bits_;
  const std::size_t most_buffers_;
  const bool all_kinds_;
  const bool device_synced_;
  const bool faulty_;
  std::vector<Operation> menu_;
  Order last_freed_;  // Of a pool that keeps its pages.
  std::size_t done_ = 0;
};

}  // namespace snug::model
