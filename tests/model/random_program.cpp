#include "model/random_program.hpp"

#include <bit>

namespace snug::model {
namespace {

Setup some_setup(Dice& dice) {
  Setup setup;
  sim::Options& machine = setup.machine;
  machine.devices = dice.one_in(3) ? 2 + static_cast<int>(dice.below(2)) : 1;
  machine.capacity = dice.pick(std::array{max_bytes, 384 * mib, 768 * mib, 2 * gib});
  machine.traits.can_alias = !dice.one_in(6);
  if (dice.one_in(16)) machine.traits.granularity = 0;
  if (dice.one_in(3)) machine.traits.range_size = 64 * mib;
  machine.misalignment = dice.one_in(4) ? 256 : 0;
  machine.wirable = dice.one_in(4) ? 64 * mib : 0;
  machine.stream_ids = !dice.one_in(4);
  machine.device_events = !dice.one_in(4);
  machine.peer_access = !dice.one_in(4);

  Settings& settings = setup.settings;
  if (dice.one_in(4)) {
    settings.strategy = dice.one_in(2) ? StrategyName::segments : StrategyName::buffers;
  }
  if (dice.one_in(6)) settings.hard_limit = settings.pinned_limit = 601 * mib;
  if (dice.one_in(6)) settings.release_threshold = 128 * mib;
  if (dice.one_in(8)) settings.cache_limit = 300 * mib;
  if (settings.strategy == StrategyName::buffers) settings.memory_limit = 2 * gib;
  settings.debug = dice.one_in(24);
  setup.watched = dice.one_in(6);
  return setup;
}

Setup some_spilling_setup(Dice& dice) {
  Setup setup = some_setup(dice);
  sim::Options& machine = setup.machine;
  Settings& settings = setup.settings;
  machine.traits.granularity = 2 * mib;
  machine.traits.can_alias = true;
  machine.traits.mapping_margin = dice.one_in(3) ? 2 * mib : 0;
  settings.strategy = StrategyName::paged;
  settings.debug = dice.one_in(12);

  const std::size_t room =
      settings.debug ? 24 * mib : dice.pick(std::array{24 * mib, 64 * mib, 160 * mib, 384 * mib});
  const bool by_limit = dice.one_in(3);
  machine.capacity = by_limit ? 2 * gib : room;
  settings.hard_limit = by_limit ? room + mib : unlimited;
  settings.spill = dice.one_in(3) ? room / 2 : 16 * gib;
  if (dice.one_in(6)) machine.host_capacity = room;
  setup.launches =
      dice.pick(std::array{Launches::unseen, Launches::named, Launches::vague, Launches::vague});
  return setup;
}

std::size_t some_size_bits(Dice& dice, const Setup& setup) {
  // Every byte of a freed buffer is written and read.
  if (setup.settings.debug) return 14;
  if (!setup.settings.spill) return 27 - (2 * dice.below(3));
  const std::size_t room = std::min(setup.machine.capacity, setup.settings.hard_limit.of(0));
  return std::bit_width(room) - dice.below(3);
}

}  // namespace

RandomProgram::RandomProgram(Dice& dice, bool spills)
    : dice_(dice),
      setup_(spills ? some_spilling_setup(dice) : some_setup(dice)),
      user_(setup_),
      size_bits_(some_size_bits(dice, setup_)),
      most_buffers_(16U << dice.below(3)),
      all_kinds_(dice.one_in(3)),
      device_synced_(dice.one_in(3)),
      faulty_(dice.one_in(4)) {
  choose_operations();
  if (spills) choose_spilling_operations();
  if (dice.one_in(4)) {
    user_.add_pressure_hook([this] { dice_.one_in(4) ? allocate() : free(); });
  }
}

void RandomProgram::choose_operations() {
  using Self = RandomProgram;
  allow(90, &Self::allocate);
  allow(80, &Self::free);
  allow(dice_.one_in(3) ? 3 : 25, &Self::finish_work);  // Seldom, for a host that runs far ahead.
  allow(1, &Self::trim);
  if (!dice_.one_in(4)) allow(10, &Self::use);
  if (!dice_.one_in(4)) allow(4, &Self::replace_stream);
  if (dice_.one_in(2)) allow(5, &Self::transfer);
  if (dice_.one_in(3)) allow(1, &Self::set_limit);
  if (dice_.one_in(3)) allow(1, &Self::do_a_chore);
  if (dice_.one_in(6)) allow(2, &Self::share);
  if (!dice_.one_in(2)) return;
  allow(3, &Self::change_pools);
  allow(2, &Self::bring_back);
  if (dice_.one_in(2)) allow(2, &Self::sleep_or_wake);
  if (dice_.one_in(3)) return;
  allow(8, &Self::capture);
  allow(8, &Self::launch_graphs);
}

void RandomProgram::choose_spilling_operations() {
  using Self = RandomProgram;
  allow(setup_.launches == Launches::unseen ? 10 : 3, &Self::make_resident);
  allow(20, &Self::run_kernel);
  if (dice_.one_in(3)) allow(2, &Self::stall);
  if (dice_.one_in(4)) allow(1, &Self::expose);
  if (dice_.one_in(4)) allow(3, &Self::share);
  if (setup_.launches == Launches::unseen) return;
  allow(8, &Self::free_and_read);
  if (dice_.one_in(2)) allow(1, &Self::run_loop);
  if (dice_.one_in(3)) allow(1, &Self::calm_down);
}

void RandomProgram::run(std::size_t operations) {
  constexpr std::size_t between_checks = 64;
  while (done_ < operations && !dice_.spent()) {
    const Operation operation = dice_.pick(menu_);
    if (faulty_ && dice_.one_in(4)) plan_faults(operation);
    (this->*operation)();
    user_.faults().cancel();
    if (++done_ % between_checks == 0) user_.check();
  }
  user_.finish();
}

void RandomProgram::plan_faults(Operation operation) {
  if (dice_.one_in(3)) {
    user_.faults().plan({Fault::Of::host_allocation, dice_.below(1U << dice_.below(6))});
    return;
  }
  const Cause cause = dice_.one_in(2) ? Cause::driver : Cause::out_of_memory;
  user_.faults().plan({.after = dice_.below(1U << dice_.below(6)), .cause = cause});
  // These survive a failure of the clean-up too. Work that cannot be waited for is another matter,
  // and so is a free that cannot be repeated: after two failures its buffer stays live.
  const bool allocates =
      operation == &RandomProgram::allocate && user_.buffers().size() < most_buffers_;
  const bool sturdy = allocates || operation == &RandomProgram::trim;
  for (std::size_t more = sturdy && !setup_.settings.debug ? dice_.below(3) : 0; more > 0; --more) {
    const auto call = static_cast<sim::Call>(dice_.below(sim::call_kinds));
    user_.faults().plan({.after = dice_.below(3), .cause = cause, .call = call});
  }
}

std::size_t RandomProgram::some_size() {
  const std::size_t bits =
      dice_.one_in(3) ? 6 + dice_.below(size_bits_ - 6) : size_bits_ - dice_.below(6);
  const std::size_t size = 1 + dice_.below(std::size_t{1} << bits);
  return dice_.one_in(4) ? align_up(size, size > mib ? mib : min_alignment) : size;
}

Kind RandomProgram::some_kind() {
  return all_kinds_ && dice_.one_in(2) ? dice_.pick(kinds) : Kind::device;
}

Address RandomProgram::some_buffer() {
  return user_.buffers().empty() ? 0 : dice_.pick(user_.buffers()).address;
}

Address RandomProgram::some_awake_buffer() {
  if (user_.buffers().empty()) return 0;
  const Buffer& buffer = dice_.pick(user_.buffers());
  return buffer.asleep ? 0 : buffer.address;
}

std::vector<Address> RandomProgram::some_buffers() {
  std::vector<Address> some(user_.buffers().empty() ? 0 : 1 + dice_.below(6));
  for (Address& address : some) address = some_buffer();
  return some;
}

PoolId RandomProgram::some_pool(bool for_graphs) {
  if (user_.pools().empty()) return no_pool;
  const auto& [pool, plan] = *std::next(
      user_.pools().begin(), static_cast<std::ptrdiff_t>(dice_.below(user_.pools().size())));
  return plan.for_graphs == for_graphs ? pool : no_pool;
}

void RandomProgram::allocate() {
  if (user_.buffers().size() >= most_buffers_) {
    free();
    return;
  }
  Order order{.size = some_size(), .lane = some_lane(), .kind = some_kind()};
  if (user_.capturing() && dice_.one_in(2)) order.lane = user_.capturing_lane();
  const bool captured = user_.capturing() && order.lane == user_.capturing_lane();
  order.alignment = dice_.one_in(10) ? std::size_t{1} << dice_.below(size_bits_ - 3) : 0;
  order.for_host = order.kind != Kind::device && !dice_.one_in(4);
  order.any_stream = !captured && dice_.one_in(40);
  order.used = !dice_.one_in(4);
  if (order.kind == Kind::device && !captured) {
    order.pool = some_pool(user_.safe_from_graphs(order.lane) && dice_.one_in(3));
  }
  order.as_threads_pool = order.pool != no_pool && dice_.one_in(4);
  if (user_.allocate(order) != 0) return;
  user_.faults().cancel();
  for (int i = 0; i < 4; ++i) free();
}

void RandomProgram::free() {
  if (user_.buffers().empty()) return;
  const Buffer& buffer = dice_.pick(user_.buffers());
  const auto pool = user_.pools().find(buffer.pool);
  if (pool != user_.pools().end() && pool->second.keeps_pages) {
    last_freed_ = {.size = buffer.size, .pool = buffer.pool, .address = buffer.address};
  }
  Way way = Way::own_stream;
  if (dice_.one_in(4)) way = dice_.one_in(3) ? Way::pluggable : Way::other_stream;
  if (dice_.one_in(100)) way = dice_.one_in(2) ? Way::deferred : Way::handed_over;
  if (device_synced_ && dice_.one_in(2)) {
    way = dice_.one_in(2) ? Way::after_unannounced_use : Way::as_allocated;
  }
  user_.free(buffer.address, way, some_lane());
}

void RandomProgram::use() {
  const Address buffer = some_awake_buffer();
  const std::size_t lane =
      user_.capturing() && dice_.one_in(2) ? user_.capturing_lane() : some_lane();
  if (buffer != 0) user_.use_on(buffer, lane, dice_.one_in(20));
}

void RandomProgram::transfer() {
  const Address to = some_awake_buffer();
  const Address from = some_awake_buffer();
  if (to == 0 || from == 0) return;
  const std::size_t lane = some_lane();
  const bool wait = dice_.one_in(8);
  if (dice_.one_in(2)) {
    user_.fill(to, lane, static_cast<std::byte>(dice_.below(256)), wait);
  } else if (all_kinds_ && dice_.one_in(2)) {
    user_.hint(to, lane);
  } else {
    user_.copy(to, from, lane, wait);
  }
}

void RandomProgram::finish_work() {
  const std::size_t kernels = dice_.below(20);
  if (dice_.one_in(8)) {
    user_.machine().device(some_device()).streams().finish_all(kernels);
  } else if (dice_.one_in(20)) {
    user_.synchronize(some_lane());
  } else {
    user_.finish_work(some_lane(), kernels);
  }
}

void RandomProgram::replace_stream() {
  const std::size_t lane = some_lane();
  user_.replace_stream(lane, dice_.one_in(2));
}

void RandomProgram::trim() {
  const std::size_t keep = dice_.one_in(2) ? 0 : 4 * some_size();
  const Kind kind = some_kind();
  user_.trim(some_device(), kind, keep);
}

void RandomProgram::set_limit() {
  const std::size_t bytes = dice_.one_in(2) ? unlimited : dice_.below(std::size_t{8} << size_bits_);
  const auto limit = static_cast<Limit>(dice_.below(5));
  const Kind kind = some_kind();
  user_.set_limit(some_device(), kind, limit, bytes);
}

void RandomProgram::do_a_chore() {
  const int device = some_device();
  const Address buffer = some_awake_buffer();
  const std::size_t chore = dice_.below(9);
  if (chore < 2) user_.reset_history();
  if (chore == 2) user_.register_and_unregister(device);
  if (chore == 3) user_.enable_peer(device, some_device());
  if (chore == 4 && dice_.one_in(4)) user_.start_or_stop_recording();
  if (chore > 4 && buffer != 0) user_.misuse(buffer);
}

void RandomProgram::change_pools() {
  if (user_.pools().size() > dice_.below(8)) {
    if (const PoolId pool = some_pool(dice_.one_in(2))) user_.release_pool(pool);
    return;
  }
  PoolPlan plan{.for_graphs = dice_.one_in(2), .may_sleep = dice_.one_in(2)};
  if (!plan.may_sleep) {
    plan.keeps_pages = dice_.one_in(2);
    plan.own_source = dice_.one_in(6);
    plan.strategy = dice_.pick(std::array{StrategyName::automatic, StrategyName::automatic,
                                          StrategyName::segments, StrategyName::buffers});
  }
  if (setup_.settings.spill && !plan.keeps_pages) plan.spill = static_cast<Spill>(dice_.below(3));
  user_.create_pool(plan);
}

void RandomProgram::bring_back() {
  Order order = std::exchange(last_freed_, {});
  order.lane = some_lane();
  const auto pool = user_.pools().find(order.pool);
  if (pool != user_.pools().end() && !pool->second.for_graphs && !user_.capturing()) {
    user_.allocate(order);
  }
}

void RandomProgram::capture() {
  if (user_.capturing()) {
    user_.end_capture();
    return;
  }
  const PoolId pool = some_pool(/*for_graphs=*/true);
  const std::size_t lane = some_lane();
  if (pool != no_pool && user_.lanes()[lane].handle != nullptr) user_.begin_capture(pool, lane);
}

void RandomProgram::launch_graphs() {
  const PoolId pool = some_pool(/*for_graphs=*/true);
  user_.launch_graphs(pool, some_lane());
}

// Saving moves real bytes, so only what is small is saved.
void RandomProgram::sleep_or_wake() {
  const snug_tag_info info = user_.tag_info();
  if (info.asleep != 0 && !dice_.one_in(8)) {
    user_.wake();
  } else {
    user_.sleep(info.held_bytes <= 64 * mib && info.live_bytes <= 2 * mib);
  }
}

void RandomProgram::share() {
  if (user_.imports() > dice_.below(3)) {
    user_.close_oldest_import();
  } else if (const Address buffer = some_awake_buffer()) {
    user_.share(buffer, some_lane());
  }
}

void RandomProgram::run_kernel() {
  const Launch::Kind kind = dice_.one_in(8) ? Launch::Kind::transfer : Launch::Kind::kernel;
  if (!user_.buffers().empty()) user_.run_kernel(some_buffers(), kind);
}

// Only a kernel in a loop gets a trial on host pages.
void RandomProgram::run_loop() {
  const std::vector<Address> buffers = some_buffers();
  for (int round = 0; round < 5; ++round) {
    for (const Address buffer : buffers) user_.run_kernel({buffer});
  }
}

// The job fits again, for long enough that its pages come back.
void RandomProgram::calm_down() {
  for (std::size_t tries = 0; tries < most_buffers_ && user_.buffers().size() > 3; ++tries) free();
  for (spilling::Time launch = 0; launch < spilling::least_calm; ++launch) {
    const Address temporary = dice_.one_in(4) ? user_.allocate({.size = kib, .used = false}) : 0;
    temporary != 0 ? user_.free_and_read(temporary, 0) : run_kernel();
  }
}

void RandomProgram::free_and_read() {
  const Address other = some_buffer();
  if (const Address temporary = some_buffer()) user_.free_and_read(temporary, other);
}

void RandomProgram::make_resident() {
  const int device = some_device();
  user_.make_resident(device, some_buffers());
}

// Seldom and briefly, since nothing moves meanwhile.
void RandomProgram::stall() {
  const std::size_t stalled = dice_.one_in(4) ? some_lane() : unlimited;
  for (std::size_t lane = 0; lane < user_.lanes().size(); ++lane) {
    user_.set_stalled(lane, lane == stalled);
  }
}

void RandomProgram::expose() {
  if (const Address buffer = some_awake_buffer()) user_.expose(buffer);
}

}  // namespace snug::model
