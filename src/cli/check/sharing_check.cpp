// A second process opens a buffer, verifies its words, and writes others for the owner to verify.
#include "base/text.hpp"
#include "cli/check/checks.hpp"
#include "cli/check/test_heap.hpp"

namespace snug::cli::check {
namespace {

using TicketBytes = std::array<unsigned char, sizeof(sharing::Ticket)>;

void await_partner(Child& partner, std::chrono::seconds limit, const Stop& if_late) {
  const Result result = result_of({}, partner.wait(Clock::now() + limit, if_late));
  if (const std::string output = partner.take_output(); !output.empty())
    fmt::print(stderr, "{}\n", output);
  if (result.outcome != Outcome::passed)
    throw Stop(result.outcome, "in the second process: {}", result.detail);
}

void use_shared_buffer(Bench& bench, const Json& request) {
  const int index = request.at("device");
  Bench::Station& station = bench.station(index);
  Instance& allocator = bench.open({});
  const auto ticket = std::bit_cast<sharing::Ticket>(request.at("ticket").get<TicketBytes>());
  const Span buffer = allocator.importer.open(ticket, index);
  station.words->verify(buffer, {request.at("expect")}, "written by the owner");
  station.words->write(buffer, {request.at("write")}, nullptr);
  allocator.importer.close_buffer(buffer.address);
  bench.close();
}

}  // namespace

void be_sharing_partner(const std::string& backend) {
  const Json request = hear_parent();
  if (request.is_null()) return;
  Bench bench(backend);
  tell_parent(outcome_of([&] { return bench.station(request.at("device")).why_no_kernels; }));
  tell_parent(outcome_of([&] {
    use_shared_buffer(bench, request);
    return "";
  }));
  hear_parent();  // It is killed, and so asks no driver to clean up.
}

std::string check_sharing(Bench& bench, int index) {
  Memory& memory = bench.station(index).device.memory(Kind::device);
  // Each process has a simulated machine of its own.
  if (!memory.traits().can_share || bench.backend().name() == std::string_view("sim"))
    throw Stop(Outcome::skipped, "this device's pages cannot go to another process");
  require_room(memory.info().free, room_for_a_process);
  TestHeap heap(bench, index, {.strategy = StrategyName::paged});
  const Filled before = heap.allocate(3 * mib);
  Filled shared = heap.allocate(12 * mib);
  heap.verify(shared, "written to new memory");
  const sharing::Ticket ticket =
      heap.allocator.exporter.ticket_for(heap.heap, to_pointer(shared.address));
  const Pattern owners = std::exchange(shared.pattern, Pattern::fresh());

  if (!bench.partner) throw Stop(Outcome::unchecked, "there is no second process");
  bench.partner->tell({{"device", index},
                       {"ticket", std::bit_cast<TicketBytes>(ticket)},
                       {"expect", owners.seed},
                       {"write", shared.pattern.seed}});
  await_partner(*bench.partner, partner_start_limit,
                Stop(Outcome::unchecked, "the device was too slow to start"));
  await_partner(*bench.partner, partner_start_limit, Stop(Outcome::failed, "it hung"));
  heap.verify(shared, "written by another process");
  heap.verify(before, "beside a shared buffer");
  return fmt::format("two processes read each other's writes to {}", format_size(shared.size));
}

}  // namespace snug::cli::check
