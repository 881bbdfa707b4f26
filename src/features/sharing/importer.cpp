#include "features/sharing/importer.hpp"

namespace snug::sharing {
namespace {

// Sets `hold` to what the owner now holds for us, even if this then fails.
Answer ask(const Channel& owner, const Question& question, std::vector<Descriptor>& pages,
           HoldId& hold) {
  // Nothing may fail between the question and its answer, or the next question would get that.
  pages.reserve(pages_per_answer);
  Answer answer;
  const auto note_hold = [&] { hold = std::max(hold, answer.hold); };
  undo_on_failure(
      [&] {
        if (owner.send(question) && owner.receive(answer, pages)) return;
        fail(Cause::invalid_pointer, "its owner has ended");
      },
      note_hold);
  note_hold();
  answer.reason.back() = 0;
  if (answer.hold == 0) fail(static_cast<Cause>(answer.cause), "{}", answer.reason.data());
  return answer;
}

}  // namespace

Span Importer::open(const Ticket& ticket, int device) {
  Memory& memory = runtime_.heaps.at(device).memory();
  if (ticket.mark != ticket_mark) {
    fail(Cause::invalid_argument, "this is no ticket of snugalloc {}: both processes must use it",
         SNUG_VERSION);
  }
  if (!memory.traits().can_share) {
    fail(Cause::unsupported, "{} device {} cannot share memory between processes",
         runtime_.backend->name(), device);
  }
  sweep();
  const std::scoped_lock lock(mutex_);
  Imports made;
  Import& import = made.emplace_back(memory);
  try {
    undo_on_failure([&] { fetch(import, ticket, device); },
                    [&] {
                      undo_on_failure([&] { unmap(import); },
                                      [&] { closed_.splice(closed_.end(), made); });
                    });
  } catch (const Failure& failure) {
    fail(failure.cause(), "cannot import the buffer: {}", failure.what());
  }
  open_.splice(open_.end(), made);
  return import.buffer;
}

std::shared_ptr<Channel> Importer::channel_to(const Owner& owner) {
  std::erase_if(channels_, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Channel> channel = channels_[owner].lock();
  if (!channel) channels_[owner] = channel = std::make_shared<Channel>(Channel::connect(owner));
  return channel;
}

void Importer::fetch(Import& import, const Ticket& ticket, int device) {
  std::vector<int> peers;
  Backend& backend = *runtime_.backend;
  for (int index = 0; index < backend.device_count(); ++index) {
    if (index != device && backend.in_use(index) && backend.device(index).can_access(device)) {
      peers.push_back(index);
    }
  }
  Memory& memory = *import.memory;
  import.owner = channel_to(ticket.owner);
  std::vector<Descriptor> pages;
  Answer answer =
      ask(*import.owner, {.address = ticket.address, .secret = ticket.secret}, pages, import.hold);
  import.range = {memory.reserve(answer.span), answer.span};
  import.buffer = {import.range.address + answer.offset, answer.size};
  for (Address at = import.range.address;;) {
    for (std::size_t i = 0; i < pages_per_answer && answer.page_sizes.at(i) > 0; ++i) {
      if (i == pages.size()) fail(Cause::driver, "this process has too many open files");
      const std::size_t size = answer.page_sizes.at(i);
      import.pages.add(std::array{Span{at, size}}, Zone::large,
                       [&] { return memory.import_page(pages[i].get(), size); });
      for (const int peer : peers) memory.grant(at, size, peer);
      at += size;
    }
    if (at >= import.range.end()) return;
    answer = ask(*import.owner, {Question::Verb::more_pages, import.hold}, pages, import.hold);
  }
}

// It goes on from where a failure stopped it.
void Importer::unmap(Import& import) {
  import.pages.clear();
  if (import.range.size > 0) import.memory->unreserve(import.range.address, import.range.size);
  import.range = {};
  // An owner that has ended need not be told.
  if (import.hold == 0) return;
  static_cast<void>(import.owner->send(Question{Question::Verb::close, import.hold}));
}

void Importer::close_buffer(Address address) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find(open_, address, [](const Import& each) { return each.buffer.address; });
    if (found == open_.end()) {
      fail(Cause::invalid_pointer, "cannot close {}: no imported buffer starts there",
           to_pointer(address));
    }
    closed_.splice(closed_.end(), open_, found);
  }
  sweep();
}

void Importer::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_.splice(closed_.end(), open_);
  }
  sweep();
  if (!closed_.empty()) {
    fail(Cause::unsupported, "cannot close imported buffers while a stream is capturing a graph");
  }
}

void Importer::sweep() {
  std::unique_lock lock(mutex_);
  Imports closing = std::exchange(closed_, {});
  if (closing.empty()) return;
  lock.unlock();
  const auto keep_the_rest = [&] {
    if (!lock) lock.lock();
    closed_.splice(closed_.end(), closing);
  };
  undo_on_failure(
      [&] {
        if (!graphs_.wait_for_all_work()) return;
        lock.lock();
        for (; !closing.empty(); closing.pop_front()) unmap(closing.front());
      },
      keep_the_rest);
  keep_the_rest();
}

}  // namespace snug::sharing
