#include "pages/relocator.hpp"

#include "base/check.hpp"

namespace snug {
namespace {

// In each direction. With fewer, the link runs dry while the host maps a page. More hold up the
// driver, which writes its page tables with the same engines.
constexpr std::ptrdiff_t flights_at_once = 3;

}  // namespace

void Relocator::prepare() {
  Streams& streams = device_.streams();
  if (std::exchange(resets_, streams.resets()) != streams.resets()) streams_.clear();
  streams_.reserve(2);
  while (streams_.size() < 2) streams_.push_back(streams.create_stream());
}

void Relocator::run(const Moves& moves) {
  landed_ = 0;
  prepare();
  clear_up();
  const auto map_the_rest = [&] {
    for (const auto* list : {&moves.out, &moves.in}) {
      for (const Move& move : *list) move.store->mend();
    }
  };
  const auto recover = [&] {
    heap_.overflow.adopt = nullptr;
    clear_up_and(map_the_rest);
  };
  const auto end = [&] { undo_on_failure(recover, recover); };
  undo_on_failure([&] { pump(moves); }, end);
  end();
}

void Relocator::pump(const Moves& moves) {
  room_ = heap_.device_room(memory_.info().free);
  waiting_.clear();
  unmatched_.clear();
  for (const Move& move : moves.in) {
    waiting_.push_back(&move);
    ++unmatched_[move.size];
  }
  spares_.reserve(moves.in.size());
  heap_.overflow.adopt = [this](Page& page) { return adopt(page); };
  moves.release_free();

  auto out = moves.out.begin();
  const auto has_place = [&](Location to) {
    return std::ranges::count(flights_, to, &Flight::to) < flights_at_once;
  };
  for (;; land(moves)) {
    while (out != moves.out.end() && has_place(Location::host) && start(*out, Location::host))
      ++out;
    while (has_place(Location::device) && start_one_in()) {
    }
    if (flights_.empty()) return;
  }
}

// Another process may still have a page mapped that was once exported.
bool Relocator::adopt(Page& page) {
  const auto wanted = unmatched_.find(page.size);
  if (wanted == unmatched_.end() || wanted->second == 0 || page.serial != 0) {
    room_ += page.size;
    return false;
  }
  --wanted->second;
  spares_.push_back({page.handle, Location::device, page.size, std::exchange(page.window, {})});
  return true;
}

// The first that has a spare, or else the first of all.
bool Relocator::start_one_in() {
  const auto has_spare = [&](const Move* move) {
    return std::ranges::find(spares_, move->size, &Backing::size) != spares_.end();
  };
  const auto next = spares_.empty() ? waiting_.begin() : std::ranges::find_if(waiting_, has_spare);
  if (next == waiting_.end() || !start(**next, Location::device)) return false;
  waiting_.erase(next);
  return true;
}

// False if the other side has no memory for it.
bool Relocator::start(const Move& move, Location to) {
  const bool inward = to == Location::device;
  const auto spare = std::ranges::find(spares_.rbegin(), spares_.rend(), move.size, &Backing::size);
  if (inward && spare == spares_.rend() && move.size > room_) return false;
  HostPages& host = *heap_.overflow.pages;
  Flight& flight = flights_.emplace_back(Flight{&move, to});
  try {
    if (!inward) {
      flight.fresh = {host.take(move.size), to, move.size};
    } else if (spare != spares_.rend()) {
      flight.fresh = *spare;
      spares_.erase(std::prev(spare.base()));
    } else {
      flight.fresh = {memory_.create_page(move.size), to, move.size};
      room_ -= move.size;
      --unmatched_.at(move.size);
    }
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    flights_.pop_back();
    return false;
  }
  if (move.contents.empty()) return true;

  Backing& fresh = *flight.fresh;
  const Address window =
      inward ? fresh.window.open(memory_, fresh.handle, move.size) : host.window(fresh.handle);
  StreamHandle stream = streams_.at(inward ? 1 : 0);
  flight.copied = std::make_unique<Event>(device_.streams());
  for (const Span& part : move.contents) {
    device_.transfers().copy(window + (part.address - move.address), part.address, part.size,
                             stream);
  }
  device_.streams().record(flight.copied->handle(), stream);
  return true;
}

void Relocator::land(const Moves& moves) {
  Flight& flight = flights_.front();
  const Move& move = *flight.move;
  if (flight.copied && !planted("page_remapped_under_its_copy")) flight.copied->wait();
  ++landed_;
  move.store->replace(move, flight.fresh, moves.needed);
  Counts& counts = heap_.stats.counts;
  (flight.to == Location::host ? counts.moved_out : counts.moved_in) += total_size(move.contents);
  const bool outward = flight.to == Location::host;
  flights_.pop_front();
  // Mapping a device page is quick, but waits for the copies that are under way. So it comes last.
  if (outward) move.store->show_replaced(move.address);
}

void Relocator::clear_up_and(const std::function<void()>& map) {
  undo_on_failure([&] { clear_up(); }, map);
  map();
}

void Relocator::clear_up() {
  const auto give_back = [&](Backing& backing) {
    backing.window.close();
    backing.location == Location::host ? heap_.overflow.pages->give(backing.handle)
                                       : memory_.release_page(backing.handle, backing.size);
  };
  if (!flights_.empty() && resets_ == device_.streams().resets()) {
    for (StreamHandle stream : streams_) device_.streams().synchronize(stream);
  }
  for (; !flights_.empty(); flights_.pop_front()) {
    if (std::optional<Backing>& fresh = flights_.front().fresh) give_back(*fresh);
  }
  for (; !spares_.empty(); spares_.pop_back()) give_back(spares_.back());
}

void Relocator::close() {
  clear_up();
  if (resets_ != device_.streams().resets()) streams_.clear();
  for (; !streams_.empty(); streams_.pop_back()) device_.streams().destroy_stream(streams_.back());
}

}  // namespace snug
