#pragma once

#include <list>
#include <variant>

#include "features/neighbours/neighbourhood.hpp"
#include "neighbours/job.hpp"
#include "support/scratch.hpp"

namespace snug {

// A card and a neighbourhood for one test. A process reads the neighbourhood's name only once, and
// its children inherit that, so only children may look for neighbours or listen.
class Street : public testing::Test {
 protected:
  struct Resident : Child<Job> {
    Resident(SharedCard& card, SharedCard::Account& own, const std::string& folder)
        : Child([&] {
            std::filesystem::current_path(folder);
            for (const char* name : {"TMPDIR", "XDG_RUNTIME_DIR", "HOME"})
              setenv(name, folder.c_str(), 1);
            return Job(card, own);
          }),
          account(own) {}

    std::string allocate(std::size_t size) {
      return run([=](Job& job) { job.allocate(size); });
    }

    SharedCard::Account& account;
  };
  // It has no allocator.
  struct Stranger : Child<std::monostate> {
    Stranger() : Child([] { return std::monostate(); }) {}
  };

  Street() {
    const std::string name = fmt::format("test-{:x}", random_words()[0]);
    setenv("SNUGALLOC_NEIGHBOURHOOD", name.c_str(), 1);
  }

  void TearDown() override {
    if (HasFailure() || IsSkipped()) return;
    for (Resident& resident : residents_) {
      EXPECT_EQ(resident.run([](Job& job) { job.close(); }), "");
    }
    EXPECT_EQ(sockets(), "0");
    EXPECT_EQ(card->free(), SharedCard::capacity);
    for (Resident& resident : residents_) EXPECT_EQ(resident.end(), 0);
    EXPECT_EQ(folder_.names(), std::set<std::string>());
  }

  // It has one small buffer, and so it listens.
  Resident& move_in(std::size_t cache = 0) {
    Resident& resident = residents_.emplace_back(*card, card->open_account(), folder_ / "");
    EXPECT_EQ(resident.allocate(kib), "");
    if (cache > 0) {
      EXPECT_EQ(resident.run([=](Job& job) { job.cache(cache); }), "");
    }
    return resident;
  }

  // As a driver does, it takes a killed process's memory back only after that process's end.
  void bury(Resident& resident) {
    EXPECT_EQ(resident.await_end(), SIGKILL);
    SharedCard::close_account(resident.account);
    residents_.remove_if([&](const Resident& each) { return &each == &resident; });
  }

  // How many there are.
  static std::string sockets() {
    return Stranger().run([](auto&) { return std::to_string(neighbours::all_sockets().size()); });
  }

  // The pids of those that answer, in order.
  static std::string roll_call() {
    return Stranger().run([](auto&) {
      std::string pids;
      for (const neighbours::Neighbour& each : neighbours::Neighbourhood().ask(
               neighbours::all_sockets(), {}, std::chrono::seconds(hang_limit_s))) {
        pids += fmt::format("{} ", each.pid);
      }
      return pids;
    });
  }

  const std::shared_ptr<SharedCard> card = make_shared_with_children<SharedCard>();

 private:
  Scratch folder_;
  std::list<Resident> residents_;
};

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << text;
}

}  // namespace snug
