#include "features/sharing/exporter.hpp"

#include <poll.h>

#include <cerrno>
#include <thread>

#include "placement/paged/paged.hpp"

namespace snug::sharing {
namespace {

// The buffer's secret, which is `fresh` unless it has one.
Secret secret_of(const HeapLock& heap, void* pointer, const Secret& fresh) {
  Block* block = heap.live_block(pointer, "export");
  if (heap.owner.kind() != Kind::device || !heap.memory().traits().can_share) {
    fail(Cause::unsupported, "cannot export {}: {} cannot share memory between processes", pointer,
         heap.owner.label());
  }
  if (block->arena->strategy->paged() == nullptr) {
    fail(Cause::unsupported, "cannot export {}: only the paged strategy shares its memory",
         pointer);
  }
  std::optional<Secret>& secret = heap->pending.users_of(block).secret;
  if (!secret) secret = fresh;
  return *secret;
}

// The reserved addresses around a block.
Span range_around(Span block, const Paged& paged) {
  if (const Alias* alias = paged.aliases().around(block.address)) {
    return {alias->address, alias->size};
  }
  return *std::ranges::find_if(paged.space().ranges(),
                               [&](const Range& range) { return range.contains(block); });
}

}  // namespace

Exporter::Exporter(Runtime& runtime) : book_(runtime.book), worker_([this] { serve(); }) {
  runtime.reclaimer().add(Stage::rivals, [this](const Demand& demand) {
    if (!has_exported_) return false;
    demand.heap.without_lock([&] { recall(); });
    return demand.attempt();
  });
}

void Exporter::recall() {
  std::unique_lock lock(leases_mutex_);
  const auto leases = leases_;  // They stay, so that a thread which comes meanwhile waits too.
  lock.unlock();
  for (const auto& lease : leases) lease->recall();
  const Deadline deadline = Deadline::clock::now() + recall_deadline;
  for (const auto& lease : leases) {
    while (!lease->has_ended(recall_check) && Deadline::clock::now() < deadline) {
    }
  }
  lock.lock();
  std::erase_if(leases_, [&](const auto& each) { return std::ranges::count(leases, each) > 0; });
}

void Exporter::keep(Lease lease) {
  const std::scoped_lock lock(leases_mutex_);
  std::erase_if(leases_, [](const auto& each) { return each->has_ended(); });
  leases_.push_back(std::make_shared<Lease>(std::move(lease)));
}

Ticket Exporter::ticket_for(LockedHeap& locked, void* pointer) {
  const Secret fresh = random_words();
  const Secret secret = secret_of(HeapLock(locked), pointer, fresh);
  const std::scoped_lock lock(mutex_);
  if (stopped_) fail(Cause::unsupported, "cannot export {}: the process is ending", pointer);
  if (name_ && !listener_.is_own()) {
    fail(Cause::unsupported, "cannot export {}: this program has closed the socket for importers",
         pointer);
  }
  if (!name_) {
    const Owner name = random_words();
    listener_ = listen_as(socket_of(name));
    worker_.start();
    worker_.wake();
    name_ = name;
    has_exported_ = true;
  }
  return {.owner = *name_, .address = to_address(pointer), .secret = secret};
}

bool Exporter::stop(std::optional<std::chrono::seconds> patience) {
  const std::scoped_lock lock(mutex_);
  if (stopped_.exchange(true) || !name_) return true;
  knock_at(socket_of(*name_));
  if (!worker_.stop(patience)) return false;
  listener_ = {};
  return true;
}

void Exporter::serve() {
  constexpr std::chrono::milliseconds shortest(1);
  std::chrono::milliseconds pause = shortest;
  for (bool going = true; going && !stopped_;) {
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
  // Nobody is left waiting for an answer.
  clients_.clear();
}

bool Exporter::serve_once() {
  std::vector<pollfd> watched{{listener_.get(), POLLIN}};
  for (const Client& client : clients_) watched.push_back({client.channel.descriptor(), POLLIN});
  constexpr int stop_check_ms = 1000;  // In case the knock fails.
  if (poll(watched.data(), watched.size(), stop_check_ms) < 0 && errno != EINTR)
    fail_with_errno("poll");
  if (stopped_ || !listener_.is_own()) return false;
  auto ready = watched.begin() + 1;
  for (auto client = clients_.begin(); client != clients_.end(); ++ready) {
    if (ready->revents == 0 || answer(*client)) {
      ++client;
      continue;
    }
    // If this program has closed the channel, the importer may still be using its buffers.
    while (client->channel.is_own() && !client->openings.empty())
      close(*client, client->openings.begin()->first);
    client = clients_.erase(client);
  }
  if (watched[0].revents != 0) {
    if (auto channel = Channel::accept(listener_)) clients_.push_back({std::move(*channel), {}});
  }
  return true;
}

bool Exporter::answer(Client& client) {
  Question question;
  std::vector<Descriptor> pages;
  if (!client.channel.receive(question, pages)) return false;
  if (question.verb == Question::Verb::close) {
    // Whoever finds the buffer closed finds the lease too. Without one, the importer unmaps at
    // once.
    undo_on_failure(
        [&] {
          if (!pages.empty()) keep(Lease(std::move(pages.front())));
        },
        [&] { close(client, question.hold); });
    close(client, question.hold);
    return true;
  }
  const HoldId hold = question.verb == Question::Verb::open ? new_hold_id() : question.hold;
  try {
    if (question.verb == Question::Verb::open) open(client, question, hold);
    const Opening& opening = client.openings.at(hold);
    Answer reply{.hold = hold,
                 .range = opening.range,
                 .size = opening.size,
                 .page_count = opening.pages.size()};
    pages.clear();
    for (std::size_t i = 0; i < pages_per_answer && question.first + i < opening.pages.size();
         ++i) {
      const Pinned& page = opening.pages[question.first + i];
      reply.pages.at(i) = page.shown;
      if (((question.wanted >> i) & 1) == 0) continue;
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
  LockedHeap* owner = book_.owner_of(question.address);
  if (owner == nullptr) fail(Cause::invalid_pointer, "its owner has freed it");
  const HeapLock heap(*owner);
  Block* block = heap->live.table.find(question.address);
  if (block == nullptr || !block->shared ||
      heap->pending.users_of(block).secret != question.secret) {
    fail(Cause::invalid_pointer, "its owner has freed it");
  }
  if (block->arena->asleep()) fail(Cause::invalid_argument, "its pool is asleep");
  Paged& paged = *block->arena->strategy->paged();
  Opening& opening = client.openings[hold] = {owner, &paged.pages(), {}, block->requested, {}};
  // The hold keeps the block from being reused, and the pins keep its pages where they are.
  heap->pending.users_of(block).holds.push_back({hold, nullptr});
  opening.range = range_around({block->address, block->size}, paged);
  paged.for_each_page_under({block->address, block->size}, [&](const Page& page, Address shown_at) {
    Pinned& pinned = opening.pages.emplace_back();
    opening.store->pin(page.address);
    pinned = {{shown_at, page.size, page.serial}, page.address, page.handle};
  });
}

void Exporter::close(Client& client, HoldId hold) {
  const auto entry = client.openings.extract(hold);
  if (!entry) return;
  const Opening& opening = entry.mapped();
  const HeapLock heap(*opening.heap);
  for (const Pinned& page : opening.pages) opening.store->unpin(page.home);
  heap->pending.drop_hold(hold);
}

}  // namespace snug::sharing
