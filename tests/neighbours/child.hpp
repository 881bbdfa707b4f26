#pragma once

#include <gtest/gtest.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <functional>

#include "support/shared_memory.hpp"

namespace snug {

inline constexpr int hang_limit_s = 60;

// In a child, where a test's assertions would go unheard.
inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// A forked process that has a `State`, and runs the steps that the test sends it. A step is a
// lambda that captures plain values. Its outcome is the text that it returns or throws, if any.
template <typename State>
class Child {
 public:
  explicit Child(const std::function<State()>& make_state) {
    sem_init(&mailbox_->sent, 1, 0);
    sem_init(&mailbox_->done, 1, 0);
    std::fflush(nullptr);
    pid_ = fork();
    SNUG_CHECK(pid_ >= 0);
    if (pid_ == 0) serve(make_state);
  }
  ~Child() {
    if (status_) return;
    signal(SIGKILL);
    await_end();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  template <typename Step>
  void start(const Step& step) {
    static_assert(std::is_trivially_copy_constructible_v<Step>);
    static_assert(sizeof(Step) <= sizeof(Mailbox::step));
    new (mailbox_->step.data()) Step(step);
    mailbox_->call = [](const void* sent, State& state) -> std::string {
      const Step& own = *static_cast<const Step*>(sent);
      if constexpr (std::is_void_v<decltype(own(state))>) {
        own(state);
        return "";
      } else {
        return own(state);
      }
    };
    sem_post(&mailbox_->sent);
  }

  std::string outcome() {
    for (int second = 0; second < hang_limit_s; ++second) {
      timespec deadline{};
      clock_gettime(CLOCK_REALTIME, &deadline);
      ++deadline.tv_sec;
      if (sem_timedwait(&mailbox_->done, &deadline) == 0) return mailbox_->outcome.data();
      if (has_ended()) return "it has ended with the status " + std::to_string(status_.value_or(0));
    }
    return "it hangs";
  }

  template <typename Step>
  [[nodiscard]] std::string run(const Step& step) {
    start(step);
    return outcome();
  }

  void signal(int number) const {
    if (!status_) kill(pid_, number);
  }
  void stop() const {
    signal(SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  // Has it call `exit`. This and the next return its status, or -1 if it hangs.
  int end() {
    mailbox_->call = nullptr;
    sem_post(&mailbox_->sent);
    return await_end();
  }
  int await_end() {
    for (int tries = 0; tries < hang_limit_s * 5000 && !has_ended(); ++tries) usleep(200);
    return status_.value_or(-1);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  struct Mailbox {
    sem_t sent;
    sem_t done;
    std::string (*call)(const void*, State&);
    alignas(std::max_align_t) std::array<std::byte, 256> step;
    std::array<char, 4096> outcome;
  };

  bool has_ended() {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    return status_.has_value();
  }

  [[noreturn]] void serve(const std::function<State()>& make_state) noexcept {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (State state = make_state();; sem_post(&mailbox_->done)) {
      while (sem_wait(&mailbox_->sent) != 0) {
      }
      if (mailbox_->call == nullptr) std::exit(0);
      std::string text;
      try {
        text = mailbox_->call(mailbox_->step.data(), state);
      } catch (const std::exception& error) {
        text = error.what();
      }
      auto& outcome = mailbox_->outcome;
      outcome.at(text.copy(outcome.data(), outcome.size() - 1)) = '\0';
    }
  }

  const std::shared_ptr<Mailbox> mailbox_ = make_shared_with_children<Mailbox>();
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace snug
