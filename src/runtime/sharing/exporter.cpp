#include "runtime/sharing/exporter.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <thread>
#include <utility>

namespace snug::sharing {

Ticket Exporter::ticket_for(DeviceAllocator& heap, void* pointer) {
  const Secret secret = heap.export_buffer(pointer, random_words());
  const std::scoped_lock lock(mutex_);
  if (stopped_) fail(Cause::unsupported, "cannot export {}: the process is ending", pointer);
  if (!name_) {
    const Owner name = random_words();
    listener_ = listen_as(name);
    stop_signal_ = {eventfd(0, EFD_CLOEXEC), "eventfd"};
    worker_.start();
    worker_.wake();
    name_ = name;
  }
  return {.owner = *name_, .address = to_address(pointer), .secret = secret};
}

bool Exporter::stop(std::optional<std::chrono::seconds> patience) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(stopped_, true) || !name_) return true;
  eventfd_write(stop_signal_.get(), 1);
  if (!worker_.stop(patience)) return false;
  // Nobody is left waiting for an answer.
  listener_ = {};
  clients_.clear();
  return true;
}

void Exporter::serve() {
  constexpr std::chrono::milliseconds shortest(1);
  std::chrono::milliseconds pause = shortest;
  for (bool going = true; going;) {
    try {
      going = serve_once();
      pause = shortest;
    } catch (const std::exception& error) {
      report(error);
      // Some errors, such as running out of file descriptors, take time to pass.
      std::this_thread::sleep_for(pause);
      pause = std::min(10 * pause, std::chrono::milliseconds(1000));
    }
  }
}

bool Exporter::serve_once() {
  std::vector<pollfd> watched{{stop_signal_.get(), POLLIN}, {listener_.get(), POLLIN}};
  for (const Client& client : clients_) watched.push_back({client.channel.descriptor(), POLLIN});
  if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) fail_with_errno("poll");
  if (watched[0].revents != 0) return false;
  auto ready = watched.begin() + 2;
  for (auto client = clients_.begin(); client != clients_.end(); ++ready) {
    if (ready->revents == 0 || answer(*client)) {
      ++client;
      continue;
    }
    while (!client->openings.empty()) close(*client, client->openings.begin()->first);
    client = clients_.erase(client);
  }
  if (watched[1].revents != 0) {
    if (auto channel = Channel::accept(listener_)) clients_.push_back({std::move(*channel), {}});
  }
  return true;
}

bool Exporter::answer(Client& client) {
  Question question;
  std::vector<Descriptor> pages;
  if (!client.channel.receive(question, pages)) return false;
  if (question.verb == Question::Verb::close) {
    close(client, question.hold);
    return true;
  }
  const HoldId hold = question.verb == Question::Verb::open ? new_hold_id() : question.hold;
  try {
    if (question.verb == Question::Verb::open) open(client, question, hold);
    Opening& opening = client.openings.at(hold);
    const Backing& backing = opening.backing;
    Answer reply{.hold = hold, .offset = backing.offset, .size = backing.size};
    for (const Backing::Part& page : backing.pages) reply.span += page.size;
    pages.clear();
    for (; pages.size() < pages_per_answer && opening.sent < backing.pages.size(); ++opening.sent) {
      const Backing::Part& page = backing.pages[opening.sent];
      reply.page_sizes.at(pages.size()) = page.size;
      pages.emplace_back(opening.heap->memory().export_page(page.handle), "exporting a page");
    }
    return client.channel.send(reply, pages, /*wait=*/false);
  } catch (const std::exception& error) {
    // The importer uses a buffer only once it has all pages.
    close(client, hold);
    const auto* failure = dynamic_cast<const Failure*>(&error);
    Answer refusal{
        .cause = static_cast<std::uint64_t>(failure != nullptr ? failure->cause() : Cause::driver)};
    std::snprintf(refusal.reason.data(), refusal.reason.size(), "%s", error.what());
    return client.channel.send(refusal, {}, /*wait=*/false);
  }
}

void Exporter::open(Client& client, const Question& question, HoldId hold) {
  DeviceAllocator* heap = book_.owner_of(question.address);
  if (heap == nullptr) fail(Cause::invalid_pointer, "its owner has freed it");
  Opening& opening = client.openings[hold];
  opening.heap = heap;
  opening.backing = heap->hold_for_import(question.address, question.secret, hold);
}

void Exporter::close(Client& client, HoldId hold) {
  const auto opening = client.openings.extract(hold);
  if (opening) opening.mapped().heap->drop_hold(hold);
}

}  // namespace snug::sharing
