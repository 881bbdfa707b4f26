#include "features/neighbours/desk.hpp"

#include <poll.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/nap.hpp"

namespace snug::neighbours {

Desk::Desk(std::string_view socket, Clerk clerk)
    : socket_(socket), clerk_(std::move(clerk)), listener_(listen_as(socket)) {
  worker_.start();
  worker_.wake();
}

bool Desk::stop(std::optional<seconds> patience) {
  if (!worker_.running()) return true;
  stopping_ = true;
  // Without this call, the thread stops at its next tick.
  knock_at(socket_);
  if (!worker_.stop(patience)) return false;
  listener_ = {};
  callers_.clear();
  return true;
}

void Desk::serve() {
  for (bool going = true, told = false; going && !stopping_;) {
    try {
      going = serve_once();
    } catch (const std::exception& error) {
      // Some errors, such as running out of file descriptors, take time to pass.
      if (!std::exchange(told, true)) report(error);
      callers_.clear();
      nap(first_pause);
    }
  }
}

bool Desk::serve_once() {
  std::vector<pollfd> watched{{listener_.get(), POLLIN}};
  for (const Channel& caller : callers_) watched.push_back({caller.descriptor(), POLLIN});
  const auto left =
      std::chrono::ceil<milliseconds>(std::max(next_tick_, Clock::now()) - Clock::now());
  if (poll(watched.data(), watched.size(), std::max(0, static_cast<int>(left.count()))) < 0 &&
      errno != EINTR)
    fail_with_errno("poll");
  if (!listener_.is_own() || stopping_) return false;
  if (const auto now = Clock::now(); now >= next_tick_) {
    next_tick_ = now + sampling_period;
    clerk_.tick();
  }
  auto ready = watched.begin() + 1;
  for (auto next = callers_.begin(); next != callers_.end(); ++ready) {
    const auto caller = next++;
    if (ready->revents == 0) continue;
    Channel channel = std::move(*caller);
    callers_.erase(caller);
    hear(std::move(channel));
  }
  if (watched[0].revents == 0) return true;
  if (auto caller = Channel::accept(listener_)) callers_.push_back(std::move(*caller));
  if (callers_.size() > most_callers) callers_.pop_front();
  return true;
}

// A question that was put while this process was stopped may have been given up long since.
void Desk::hear(Channel caller) {
  Question question;
  std::vector<Descriptor> unwanted;
  const bool whole = caller.receive(question, unwanted);
  if (caller.has_hung_up()) return;
  if (whole && question.mark == mark && question.verb <= Question::Verb::stop_recording &&
      question.bytes <= max_bytes) {
    clerk_.take(question, std::move(caller));
  } else {
    static_cast<void>(caller.send(mark, {}, /*wait=*/false));
  }
}

}  // namespace snug::neighbours
