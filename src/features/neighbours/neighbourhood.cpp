#include "features/neighbours/neighbourhood.hpp"

#include <poll.h>

#include <bit>
#include <cerrno>

#include "base/error.hpp"
#include "base/uncancellable.hpp"

namespace snug::neighbours {
namespace {

using Clock = std::chrono::steady_clock;

template <typename Numbers>
bool are_sizes(const Numbers& numbers) {
  using Words = std::array<std::uint64_t, sizeof(Numbers) / sizeof(std::uint64_t)>;
  return std::ranges::max(std::bit_cast<Words>(numbers)) <= max_bytes;
}

bool makes_sense(const Answer& answer, const std::string& socket) {
  const auto is_sound = [](const Share& share) {
    return share.bytes <= max_bytes && share.asleep <= share.bytes;
  };
  return answer.mark == mark && is_socket_for(socket, answer.identity.view()) &&
         are_sizes(std::array{answer.index, answer.total, answer.age_ms}) &&
         are_sizes(answer.figures) && are_sizes(answer.offer) && are_sizes(answer.history) &&
         answer.samples <= answer.history.size() && std::ranges::all_of(answer.tags, is_sound) &&
         std::ranges::all_of(answer.libraries, is_sound) &&
         std::ranges::all_of(answer.lines, is_sound);
}

// False if it has gone.
bool take_answer(const Channel& channel, Neighbour& neighbour) {
  std::vector<Descriptor> unwanted;
  const std::size_t size =
      channel.receive_bytes(std::as_writable_bytes(std::span(&neighbour.answer, 1)), unwanted);
  const bool understood = size == sizeof(Answer) && makes_sense(neighbour.answer, neighbour.socket);
  neighbour.state = understood ? Neighbour::State::answered : Neighbour::State::foreign;
  if (!understood) neighbour.answer = {};
  return size > 0;
}

// False if nothing is ready by then.
bool await_any(std::span<pollfd> watched, Clock::time_point deadline) {
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int ready =
        poll(watched.data(), watched.size(), std::max(0, static_cast<int>(left.count())));
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_with_errno("poll");
  }
}

}  // namespace

void Neighbourhood::forget_those_that_answered() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(overdue_, [](const auto& each) {
    std::array watched{pollfd{each.second.descriptor(), POLLIN}};
    return !each.second.is_own() || await_any(watched, Clock::now());
  });
}

std::optional<pid_t> Neighbourhood::debtor_at(const std::string& socket) {
  const std::scoped_lock lock(mutex_);
  const auto found = overdue_.find(socket);
  return found != overdue_.end() ? std::optional(found->second.peer()) : std::nullopt;
}

std::vector<Neighbour> Neighbourhood::ask(const std::vector<std::string>& sockets,
                                          const Question& question,
                                          std::chrono::milliseconds patience) {
  const Uncancellable uncancellable;
  forget_those_that_answered();
  std::vector<Neighbour> neighbours;
  std::vector<std::pair<Channel, std::string>> awaited;
  for (const std::string& socket : sockets) {
    Channel::Refusal refusal{};
    if (const std::optional<pid_t> debtor = debtor_at(socket)) {
      neighbours.push_back({socket, *debtor});
    } else if (auto channel = Channel::connect(socket, refusal, /*wait=*/false)) {
      if (channel->send(question, {}, /*wait=*/false))
        awaited.emplace_back(std::move(*channel), socket);
    } else if (refusal == Channel::Refusal::backlog) {
      neighbours.push_back({socket});
    }
  }
  for (const auto deadline = Clock::now() + patience; !awaited.empty();) {
    std::vector<pollfd> watched;
    watched.reserve(awaited.size());
    for (const auto& each : awaited) watched.push_back({each.first.descriptor(), POLLIN});
    if (!await_any(watched, deadline)) break;
    for (std::size_t i = watched.size(); i-- > 0;) {
      if (watched[i].revents == 0) continue;
      const auto& [channel, socket] = awaited[i];
      Neighbour neighbour{socket, channel.peer()};
      if (take_answer(channel, neighbour)) neighbours.push_back(std::move(neighbour));
      awaited.erase(awaited.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  const std::scoped_lock lock(mutex_);
  for (auto& [channel, socket] : awaited) {
    neighbours.push_back({socket, channel.peer()});
    overdue_.insert_or_assign(socket, std::move(channel));
  }
  std::ranges::sort(neighbours, {}, &Neighbour::pid);
  return neighbours;
}

}  // namespace snug::neighbours
