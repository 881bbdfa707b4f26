#include "model/random_program.hpp"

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

}  // namespace

// With `debug`, every byte of a freed buffer is written and read.
RandomProgram::RandomProgram(Dice& dice)
    : dice_(dice),
      setup_(some_setup(dice)),
      user_(setup_),
      size_bits_(setup_.settings.debug ? 14 : 27 - (2 * dice.below(3))),
      most_buffers_(16U << dice.below(3)),
      all_kinds_(dice.one_in(3)),
      device_synced_(dice.one_in(3)),
      faulty_(dice.one_in(4)) {
  choose_operations();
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
  const std::size_t bytes = dice_.one_in(2) ? unlimited : dice_.below(8U << size_bits_);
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

}  // namespace snug::model
