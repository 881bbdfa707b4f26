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

Importer::Importer(Runtime& runtime, Graphs& graphs)
    : runtime_(runtime), graphs_(graphs), worker_([this] {
        if (!runtime_.lifecycle.may_call_driver()) return;
        while (spent_.close_one_in_a_lull()) {
        }
        const std::scoped_lock lock(mutex_);
        end_leases();
      }) {
  runtime.reclaimer().add(Stage::rivals, std::bind_front(&Importer::make_room, this));
}

Span Importer::open(const Ticket& ticket, int device) {
  const Memory& memory = runtime_.heaps.at(device).memory();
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
  Imports made(1);
  Import& import = made.front();
  try {
    undo_on_failure(
        [&] {
          worker_.start();
          fetch(import, ticket, device);
          open_.emplace(import.buffer.address, Imports())->second.swap(made);
        },
        [&] {
          undo_on_failure([&] { let_go(import); }, [&] { closed_.splice(closed_.end(), made); });
        });
  } catch (const Failure& failure) {
    fail(failure.cause(), "cannot import the buffer: {}", failure.what());
  }
  return import.buffer;
}

std::shared_ptr<Channel> Importer::channel_to(const Owner& owner) {
  std::erase_if(channels_, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Channel> channel = channels_[owner].lock();
  if (!channel) channels_[owner] = channel = std::make_shared<Channel>(connect_to(owner));
  return channel;
}

Mirror& Importer::mirror_of(const Owner& owner, Span range, int device) {
  Backend& backend = *runtime_.backend;
  Memory& memory = backend.device(device).memory(Kind::device);
  Mirror& mirror =
      mirrors_.try_emplace({owner, device, range.address, range.size}, memory, range).first->second;
  for (int index = 0; index < backend.device_count(); ++index) {
    if (index != device && backend.in_use(index) && backend.device(index).can_access(device)) {
      mirror.grant(index);
    }
  }
  return mirror;
}

void Importer::fetch(Import& import, const Ticket& ticket, int device) {
  has_imported_ = true;
  import.name = ticket.owner;
  import.owner = channel_to(ticket.owner);
  std::vector<Descriptor> files;
  Answer answer =
      ask(*import.owner, {.address = ticket.address, .secret = ticket.secret}, files, import.hold);
  Mirror& mirror = *(import.mirror = &mirror_of(ticket.owner, answer.range, device));
  import.pages.reserve(answer.page_count);
  for (Question more{Question::Verb::pages, import.hold}; more.first < answer.page_count;
       more.first += pages_per_answer) {
    more.wanted = 0;
    if (more.first > 0) answer = ask(*import.owner, more, files, import.hold);
    const auto pages =
        std::span(answer.pages).first(std::min(pages_per_answer, answer.page_count - more.first));
    for (std::size_t i = 0; i < pages.size(); ++i) {
      if (!mirror.has(pages[i])) more.wanted |= std::uint64_t{1} << i;
    }
    if (more.wanted != 0) {
      worker_.keep_period(recall_check);
      ask(*import.owner, more, files, import.hold);
    }
    for (std::size_t i = 0, file = 0; i < pages.size(); ++i) {
      if (((more.wanted >> i) & 1) != 0) {
        if (file == files.size()) fail(Cause::driver, "this process has too many open files");
        mirror.add(pages[i], files[file].get());
        spent_.add(std::move(files[file++]));
      }
      mirror.use(pages[i]);
      import.pages.push_back(pages[i].address);
    }
  }
  import.buffer = {mirror.address_of(ticket.address), answer.size};
}

// It goes on from where a failure stopped it.
void Importer::let_go(Import& import) {
  const Mirror::Time now = Mirror::Time::clock::now();
  for (; !import.pages.empty(); import.pages.pop_back()) {
    import.mirror->end_use(import.pages.back(), now);
  }
  if (import.hold == 0) return;
  const auto tell = [&](std::span<const Descriptor> lease) {
    // An owner that has ended need not be told.
    static_cast<void>(import.owner->send(Question{Question::Verb::close, import.hold}, lease));
    import.hold = 0;
  };
  worker_.keep_period(recall_check);
  // One that was recalled would leave the owner with none for these pages.
  if (const auto old = leases_.find(import.name);
      old != leases_.end() && !old->second.first.has_ended()) {
    old->second.second = now;
    tell({});
    return;
  }
  undo_on_failure(
      [&] {
        if (leases_.contains(import.name)) give_back(now, import.name);
        auto [lease, theirs] = Lease::make();
        leases_.insert_or_assign(import.name, std::pair(std::move(lease), now));
        tell({&theirs, 1});
      },
      [&] {
        give_back(now, import.name);
        tell({});
      });
}

void Importer::drop_unused(Mirror::Time time, const std::optional<Owner>& of) {
  for (auto it = mirrors_.begin(); it != mirrors_.end();) {
    const bool chosen = !of || std::get<Owner>(it->first) == of;
    it = chosen && it->second.drop_unused(time) ? mirrors_.erase(it) : std::next(it);
  }
}

// Before a lease ends, since the owner takes that to mean that nothing here keeps the pages.
void Importer::give_back(Mirror::Time time, const std::optional<Owner>& of) {
  drop_unused(time, of);
  spent_.close_all();
}

void Importer::end_leases() {
  const Mirror::Time due = Mirror::Time::clock::now() - lingering;
  // A driver that refuses is asked again at a slower pace.
  undo_on_failure(
      [&] {
        drop_unused(due);
        std::erase_if(leases_, [&](const auto& each) {
          const auto& [lease, last_close] = each.second;
          if (last_close > due && !lease.has_ended()) return false;
          give_back(Mirror::Time::max(), each.first);
          return true;
        });
      },
      [&] { worker_.keep_period(lingering); });
  if (leases_.empty() && spent_.empty()) worker_.rest();
}

void Importer::trim() {
  if (!has_imported_) return;
  // An import may be waiting for an owner that is stopped.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + (lingering / 10));
  if (!lock) return;
  give_back(Mirror::Time::max());
  leases_.clear();
}

// Their owners may have released the pages that linger.
bool Importer::make_room(const Demand& demand) {
  if (!has_imported_) return false;
  demand.heap.without_lock([&] { trim(); });
  return demand.attempt();
}

void Importer::close_buffer(Address address) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(address);
    if (found == open_.end()) {
      fail(Cause::invalid_pointer, "cannot close {}: no imported buffer starts there",
           to_pointer(address));
    }
    closed_.splice(closed_.end(), open_.extract(found).mapped());
  }
  sweep();
}

void Importer::close() {
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [address, import] : open_) closed_.splice(closed_.end(), import);
    open_.clear();
  }
  sweep();
  const std::scoped_lock lock(mutex_);
  if (!closed_.empty()) {
    fail(Cause::unsupported,
         "cannot close imported buffers while a stream is capturing a graph or a device is being "
         "reset");
  }
  give_back(Mirror::Time::max());
  leases_.clear();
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
        for (; !closing.empty(); closing.pop_front()) let_go(closing.front());
      },
      keep_the_rest);
  keep_the_rest();
}

}  // namespace snug::sharing
