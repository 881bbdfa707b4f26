// Usage: snug_fake_neighbour IDENTITY MANNER TEXT ALLOCATORS
// Listens as a process with that many allocators on one device would, until it is killed. TEXT is
// the name of the device, of a tag and of a library, and the refusal of all but its figures.
#include <poll.h>

#include <cstdio>

#include "features/neighbours/neighbourhood.hpp"

namespace snug::neighbours {
namespace {

Answer answer_for(std::string_view identity, std::string_view text) {
  Answer answer{.identity = identity, .device_name = text, .total = 80 * gib};
  answer.figures = {.live = 1 * gib,
                    .cached = 2 * gib,
                    .pending = 3 * gib,
                    .held = 6 * gib,
                    .spilled = 4 * gib,
                    .sleeping = 5 * gib,
                    .pinned = 7 * gib,
                    .outside = 8 * gib,
                    .given = 9 * gib,
                    .shortages = 10,
                    .out_of_memory = 11};
  answer.tags[0] = {text, 6 * gib, 5 * gib};
  answer.libraries[0] = {text, 8 * gib};
  answer.lines[0] = {text, gib};
  answer.samples = answer.history.size();
  answer.history.fill({0, 6 * gib});
  answer.history.back().live = 6 * gib;
  return answer;
}

void serve(const Channel& caller, std::string_view manner, Answer answer) {
  Question question;
  std::vector<Descriptor> none;
  if (!caller.receive(question, none)) return;
  if (question.verb != Question::Verb::figures) answer.refusal = answer.device_name.view();
  if (manner == "newer") ++answer.mark.back();
  if (manner == "absurd") answer.samples = max_bytes;
  static_cast<void>(manner == "short" ? caller.send(mark) : caller.send(answer));
}

}  // namespace
}  // namespace snug::neighbours

int main(int /*argc*/, char** argv) {
  using namespace snug;
  using namespace snug::neighbours;
  std::vector<Descriptor> listeners;
  std::vector<pollfd> watched;
  for (int left = std::stoi(argv[4]); left > 0; --left)
    watched.push_back({listeners.emplace_back(listen_as(new_socket_for(argv[1]))).get(), POLLIN});
  std::puts("listening");
  std::fflush(stdout);
  for (;;) {
    poll(watched.data(), watched.size(), -1);
    for (const Descriptor& listener : listeners) {
      if (const auto caller = Channel::accept(listener))
        serve(*caller, argv[2], answer_for(argv[1], argv[3]));
    }
  }
}
