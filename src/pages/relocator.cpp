#include "pages/relocator.hpp"

#include "base/check.hpp"

namespace snug {
namespace {

// In each direction. With fewer, the link runs dry while the host maps a page.
constexpr std::ptrdiff_t flights_at_once = 3;

}  // namespace

void Relocator::prepare() {
  Streams& streams = device_.streams();
  if (std::exchange(resets_, streams.resets()) != streams.resets()) streams_.clear();
  streams_.reserve(2);
  while (streams_.size() < 2) streams_.push_back(streams.create_stream());
}

void Relocator::run(const Moves& moves) {
  prepare();
  abandon_flights();
  const auto recover = [&] {
    for (const auto* list : {&moves.out, &moves.in}) {
      for (const Move& move : *list) move.store->mend();
    }
    abandon_flights();
  };
  undo_on_failure([&] { pump(moves); }, [&] { undo_on_failure(recover, recover); });
}

void Relocator::pump(const Moves& moves) {
  room_ = heap_.device_room(memory_.info().free);
  auto out = moves.out.begin();
  auto in = moves.in.begin();
  const auto has_place = [&](Location to) {
    return std::ranges::count(flights_, to, &Flight::to) < flights_at_once;
  };
  for (;; land(moves)) {
    while (out != moves.out.end() && has_place(Location::host) && start(*out, Location::host))
      ++out;
    while (in != moves.in.end() && has_place(Location::device) && start(*in, Location::device))
      ++in;
    if (flights_.empty()) return;
  }
}

// False if the other side has no memory for it.
bool Relocator::start(const Move& move, Location to) {
  const bool inward = to == Location::device;
  if (inward && move.size > room_) return false;
  HostPages& host = *heap_.overflow.pages;
  Flight& flight = flights_.emplace_back(Flight{&move, to, move.size});
  try {
    flight.fresh = inward ? memory_.create_page(move.size) : host.take(move.size);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    flights_.pop_back();
    return false;
  }
  if (inward) room_ -= move.size;
  if (move.contents.empty()) return true;

  const Address window =
      inward ? flight.window.open(memory_, *flight.fresh, move.size) : host.window(*flight.fresh);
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
  flight.window.close(memory_);
  move.store->replace(move, flight.to, flight.fresh, moves.needed);
  Counts& counts = heap_.stats.counts;
  (flight.to == Location::host ? counts.moved_out : counts.moved_in) += total_size(move.contents);
  if (flight.to == Location::host) room_ += move.size;
  flights_.pop_front();
}

void Relocator::abandon_flights() {
  if (flights_.empty()) return;
  if (resets_ == device_.streams().resets()) {
    for (StreamHandle stream : streams_) device_.streams().synchronize(stream);
  }
  for (; !flights_.empty(); flights_.pop_front()) {
    Flight& flight = flights_.front();
    flight.window.close(memory_);
    if (!flight.fresh) continue;
    flight.to == Location::host ? heap_.overflow.pages->give(*flight.fresh)
                                : memory_.release_page(*flight.fresh, flight.size);
  }
}

void Relocator::close() {
  abandon_flights();
  if (resets_ != device_.streams().resets()) streams_.clear();
  for (; !streams_.empty(); streams_.pop_back()) device_.streams().destroy_stream(streams_.back());
}

}  // namespace snug
