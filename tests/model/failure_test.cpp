// Each script runs once for each driver call and each host allocation in it, with that one failing.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "model/host_memory.hpp"
#include "model/user.hpp"
#include "runtime/descriptor.hpp"

namespace snug::model {
namespace {

constexpr std::size_t plain = Lane::first_created;
constexpr std::size_t attached = plain + 1;
constexpr std::size_t remote = Lane::per_device + plain;  // Of the second device.

Address must_allocate(User& user, const Order& order) {
  const Address address = user.allocate(order);
  require(address != 0, "a request that fits was refused");
  return address;
}

// Leaves holes, and returns a buffer that only all of them together can hold.
Address scatter_and_join(User& user, Order order) {
  std::array<Address, 6> buffers{};
  order.size = 8 * mib;
  for (Address& buffer : buffers) buffer = must_allocate(user, order);
  for (std::size_t i = 0; i < buffers.size(); i += 2) user.free(buffers.at(i));
  order.size = 24 * mib;
  return must_allocate(user, order);
}

void grow_move_and_trim(User& user) {
  user.replace_stream(attached, /*attach=*/true);
  user.enable_peer(1, 0);
  const Address joined = scatter_and_join(user, {.lane = plain});
  user.fill(joined, attached, std::byte{1});
  user.use_on(joined, remote);
  user.free(joined, Way::other_stream, attached);
  // The device is full, so this waits for the free and trades pages.
  user.fill(must_allocate(user, {.size = kib, .alignment = mib}), 0, std::byte{2});
  user.free(user.buffers().front().address, Way::after_unannounced_use, attached);
  user.free(user.buffers().front().address, Way::pluggable, plain);
  user.replace_stream(attached, /*attach=*/false);
  user.trim(0, Kind::device, 0);
}

void limit_and_record(User& user) {
  user.add_pressure_hook([] {});
  const Address kept = must_allocate(user, {.size = 3 * mib, .lane = plain});
  user.fill(kept, plain, std::byte{3});
  user.start_or_stop_recording();
  for (const Limit limit :
       {Limit::wired, Limit::hard, Limit::memory, Limit::release_threshold, Limit::cache}) {
    user.free(must_allocate(user, {.size = 12 * mib, .lane = plain}));
    user.set_limit(0, Kind::device, limit, 8 * mib);
    if (limit == Limit::hard) user.set_limit(0, Kind::device, limit, unlimited);
  }
  require(user.allocate({.size = 47 * mib}) == 0, "more was allocated than there is");
  user.free(must_allocate(user, {.size = 12 * mib, .lane = plain}), Way::handed_over, remote);
  user.start_or_stop_recording();
}

void copy_between_kinds(User& user) {
  const Address pinned = must_allocate(user, {.size = kib, .kind = Kind::pinned, .for_host = true});
  const Address managed = must_allocate(user, {.size = kib, .lane = plain, .kind = Kind::managed});
  const Address far = must_allocate(user, {.size = kib, .lane = remote});
  user.fill(pinned, plain, std::byte{4}, /*wait=*/true);
  user.copy(far, pinned, plain);
  user.copy(managed, far, remote, /*wait=*/true);
  user.hint(managed, 0);
  user.misuse(far);
  user.register_and_unregister(0);
  user.free(pinned, Way::deferred);
}

void capture_a_graph(User& user) {
  const Address input = must_allocate(user, {.size = kib});
  user.fill(input, 0, std::byte{5});
  const PoolId pool = user.create_pool({.for_graphs = true});
  user.begin_capture(pool, plain);
  user.use_on(input, plain);
  user.free(must_allocate(user, {.size = kib, .lane = plain, .kind = Kind::pinned}));
  user.free(must_allocate(user, {.size = 6 * mib, .lane = plain}));
  must_allocate(user, {.size = 4 * mib, .lane = plain});
  user.end_capture();
  user.free(input);
  user.launch_graphs(pool, attached);
  user.release_pool(pool);

  const PoolId fixed = user.create_pool({.keeps_pages = true, .own_source = true});
  const Address address = must_allocate(user, {.size = kib, .pool = fixed});
  user.free(address);
  must_allocate(user, {.size = kib, .pool = fixed, .address = address});
}

void pass_an_output_between_graphs(User& user) {
  const PoolId producer = user.create_pool({.for_graphs = true});
  const PoolId consumer = user.create_pool({.for_graphs = true});
  user.begin_capture(producer, plain);
  const Address output = must_allocate(user, {.size = 4 * mib, .lane = plain, .used = true});
  user.end_capture();
  user.begin_capture(consumer, attached);
  user.free(output, Way::other_stream, attached);
  user.end_capture();
  user.release_pool(consumer);
  user.trim(0, Kind::device, 0);
  user.launch_graphs(producer, plain);
  must_allocate(user, {.size = 4 * mib, .pool = producer});
}

void export_and_import(User& user) {
  const Address joined = scatter_and_join(user, {.lane = plain});
  user.fill(joined, plain, std::byte{6});
  // The second goes over a connection that stays open whatever becomes of it.
  user.share(user.buffers().front().address, 0);
  user.share(joined, remote);
  user.free(joined);
  user.close_oldest_import();
}

void sleep_and_wake(User& user) {
  const PoolId pool = user.create_pool({.may_sleep = true});
  for (const std::size_t lane : {plain, plain, remote}) {
    must_allocate(user, {.size = 5 * kib, .lane = lane, .pool = pool});
  }
  must_allocate(user, {.size = mib + 1, .pool = pool});
  user.sleep(/*keep_contents=*/true);
  user.free(user.buffers().front().address);
  user.wake();
  require(user.operations().contains("sleep") && user.tag_info().asleep == 0,
          "it did not sleep and wake");
}

void sleep_with_a_loan(User& user) {
  scatter_and_join(user, {.pool = user.create_pool({.may_sleep = true})});
  user.sleep(/*keep_contents=*/false);
  user.wake();
  require(user.tag_info().asleep == 0, "it did not wake");
}

// One trim empties both pools, and may fail between them.
void release_in_sleep(User& user) {
  const std::array pools{user.create_pool({.may_sleep = true}), user.create_pool({})};
  for (const PoolId pool : pools) must_allocate(user, {.size = 3 * mib, .pool = pool});
  user.sleep(/*keep_contents=*/false);
  while (!user.buffers().empty()) user.free(user.buffers().back().address);
  for (const PoolId pool : pools) user.release_pool(pool);
  user.finish_work(0, unlimited);
  user.trim(0, Kind::device, 0);
}

void guard_and_poison(User& user) {
  for (const Kind kind : {Kind::device, Kind::pinned}) {
    user.fill(must_allocate(user, {.size = 100, .kind = kind}), 0, std::byte{7});
    user.free(must_allocate(user, {.size = 5000, .lane = plain, .kind = kind}));
  }
}

// The host outruns the device until requests wait for it. Results go to the annex.
void run_ahead(User& user) {
  for (int batch = 0; batch < 4; ++batch) {
    const Address input = must_allocate(user, {.size = 512 * mib, .lane = plain});
    must_allocate(user, {.size = 2 * mib, .lane = plain});
    user.use_on(input, 0);
    user.free(input);
  }
}

// A failure may keep pages from moving, but not from being whole.
void require_unless_struck(User& user, bool holds, const char* what) {
  require(holds || user.faults().struck(), what);
}

void overflow_and_shed(User& user) {
  must_allocate(user, {.size = 30 * mib, .lane = plain});
  const Address spilled = must_allocate(user, {.size = 30 * mib, .lane = plain});
  require(user.bytes_on_host(spilled) > 0, "nothing has spilled");
  user.fill(must_allocate(user, {.size = 100 * mib, .lane = plain}), attached, std::byte{8});
  user.share(spilled, remote);
  require(user.allocate({.size = 100 * mib}) == 0, "more has spilled than the limit allows");
  user.close_oldest_import();
  user.free(spilled);
  user.finish_work(plain, unlimited);
  must_allocate(user, {.size = kib});
}

// Each buffer pushes the other out. Small pages are joined, and the loan's alias follows its pages.
void move_both_ways(User& user) {
  const Address loan = scatter_and_join(user, {.lane = plain});
  const PoolId pool = user.create_pool({.spill = Spill::first});
  Address small = 0;
  for (int i = 0; i < 4; ++i) small = must_allocate(user, {.size = 2 * mib, .pool = pool});
  const Address large = must_allocate(user, {.size = 36 * mib, .lane = plain});
  for (const Address buffer : {large, loan, small, large}) {
    user.run_kernel({buffer});
    user.make_resident(0, {buffer});
  }
  require_unless_struck(user, user.operations().contains("move"), "nothing has moved");
  require_unless_struck(user, user.bytes_on_host(loan) > 0, "the loan has not gone out");
  user.free_and_read(loan, small);
  user.make_resident(0, {large});
  must_allocate(user, {.size = 24 * mib, .lane = plain});
}

void make_way_and_come_back(User& user) {
  const Address kept = must_allocate(user, {.size = 40 * mib});
  const PoolId pool = user.create_pool({.spill = Spill::never});
  const Address intruder = user.allocate({.size = 40 * mib, .pool = pool});
  require_unless_struck(user, intruder != 0, "no way was made");
  if (intruder != 0) user.free(intruder);
  user.release_pool(pool);
  const Address small = must_allocate(user, {.size = kib});
  for (spilling::Time launch = 0; launch < 2 * spilling::least_calm; ++launch) {
    user.run_kernel({small});
  }
  require_unless_struck(user, user.bytes_on_host(kept) == 0, "it did not come back");
}

void move_a_graph(User& user) {
  const PoolId pool = user.create_pool({.for_graphs = true});
  user.begin_capture(pool, plain);
  user.free(must_allocate(user, {.size = 30 * mib, .lane = plain}));
  user.end_capture();
  user.make_resident(0, {must_allocate(user, {.size = 40 * mib})});
  user.launch_graphs(pool, attached);
}

void wake_into_host_pages(User& user) {
  const PoolId pool = user.create_pool({.may_sleep = true});
  const Address sleeper = must_allocate(user, {.size = 5 * kib, .pool = pool});
  must_allocate(user, {.size = mib + 1, .pool = pool});
  user.sleep(/*keep_contents=*/true);
  must_allocate(user, {.size = 48 * mib});
  user.wake();
  require_unless_struck(user, user.tag_info().asleep == 0 && user.bytes_on_host(sleeper) > 0,
                        "it did not wake on the host");
  user.sleep(/*keep_contents=*/true);
  user.wake();
}

struct Script {
  const char* name = "";
  void (*run)(User&) = nullptr;
  Setup setup{.machine = {.devices = 2, .capacity = 48 * mib, .wirable = gib}};
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Script& script, std::ostream* out) {
  *out << script.name;
}

Script with(Script script, void (*change)(Setup&)) {
  change(script.setup);
  return script;
}

Script spilling_in(Script script, Launches launches) {
  script.setup.settings.spill = 160 * mib;
  script.setup.launches = launches;
  return script;
}

const std::array scripts{
    Script{"Paged", grow_move_and_trim},
    with({"Watched", grow_move_and_trim}, [](Setup& s) { s.watched = true; }),
    with({"RecycledIds", grow_move_and_trim}, [](Setup& s) { s.machine.stream_ids = false; }),
    with({"NoAliases", grow_move_and_trim}, [](Setup& s) { s.machine.traits.can_alias = false; }),
    with({"Buffers", grow_move_and_trim},
         [](Setup& s) { s.settings.strategy = StrategyName::buffers; }),
    with({"Segments", grow_move_and_trim},
         [](Setup& s) {
           s.settings.strategy = StrategyName::segments;
           s.machine.capacity = 96 * mib;
           s.machine.misalignment = 256;
         }),
    with({"RunningAhead", run_ahead}, [](Setup& s) { s.machine.capacity = 80 * gib; }),
    Script{"Limits", limit_and_record},
    Script{"Copies", copy_between_kinds},
    with({"CopiesThroughTheHost", copy_between_kinds},
         [](Setup& s) { s.machine.peer_access = false; }),
    Script{"Capture", capture_a_graph},
    Script{"TwoGraphs", pass_an_output_between_graphs},
    Script{"Export", export_and_import},
    Script{"Sleep", sleep_and_wake},
    Script{"SleepWithALoan", sleep_with_a_loan},
    with({"ReleaseInSleep", release_in_sleep}, [](Setup& s) { s.watched = true; }),
    with({"ReleaseInSleepWithDebug", release_in_sleep},
         [](Setup& s) { s.watched = s.settings.debug = true; }),
    with({"Debug", guard_and_poison}, [](Setup& s) { s.settings.debug = true; }),
    spilling_in({"SpillingOverflow", overflow_and_shed}, Launches::unseen),
    spilling_in({"SpillingOnRequest", move_both_ways}, Launches::unseen),
    spilling_in({"SpillingBothWays", move_both_ways}, Launches::named),
    spilling_in({"SpillingAndComingBack", make_way_and_come_back}, Launches::named),
    spilling_in({"SpillingAGraph", move_a_graph}, Launches::named),
    spilling_in({"SpillingInAWake", wake_into_host_pages}, Launches::unseen),
};

class EachInTurn : public testing::TestWithParam<Script> {
 protected:
  static void fail(Fault fault) {
    for (bool struck = true; struck; ++fault.after) {
      User user(GetParam().setup);
      user.faults().plan(fault);
      try {
        GetParam().run(user);
        user.finish();
      } catch (const std::exception& error) {
        FAIL() << "number " << fault.after << ": " << error.what();
      }
      struck = user.faults().struck();
    }
    fmt::print("{} failed in turn\n", fault.after - 1);
    EXPECT_GT(fault.after, 10);
  }
};

TEST_P(EachInTurn, DriverCallFails) {
  fail({.cause = Cause::driver});
}

TEST_P(EachInTurn, DriverCallRunsOutOfMemory) {
  fail({.cause = Cause::out_of_memory});
}

TEST_P(EachInTurn, HostAllocationFails) {
  fail({.of = Fault::Of::host_allocation});
}

INSTANTIATE_TEST_SUITE_P(Failure, EachInTurn, testing::ValuesIn(scripts),
                         [](const auto& each) { return each.param.name; });

// The scripts miss what a process allocates only once. CTest gives each test a process.
TEST(Failure, TheFirstDescriptorIsClosedIfTheHostHasNoMemory) {
  const int number = dup(STDERR_FILENO);
  host_memory::fail_after(0);
  EXPECT_THROW(Descriptor(number, "dup"), std::bad_alloc);
  EXPECT_EQ(fcntl(number, F_GETFD), -1);
}

TEST(Failure, ObserversHearOfEveryQuarantinedPageOfAPoolThatIsReleasedInSleep) {
  User user({.settings = {.debug = true}, .watched = true});
  const std::array pools{user.create_pool({.may_sleep = true}), user.create_pool({})};
  const Address last = must_allocate(user, {.size = kib, .pool = pools[1]});
  for (int i = 0; i < 100; ++i) must_allocate(user, {.size = mib + 1, .pool = pools[0]});
  user.sleep(/*keep_contents=*/false);
  user.free(last);
  while (!user.buffers().empty()) user.free(user.buffers().back().address);
  user.finish_work(0, unlimited);
  for (const PoolId pool : pools) user.release_pool(pool);
  user.faults().plan({.call = sim::Call::release_page});
  user.trim(0, Kind::device, 0);
  EXPECT_TRUE(user.faults().struck());
  user.finish();
}

TEST(Failure, TheScriptsMakeEveryKindOfDriverCall) {
  std::array<std::uint64_t, sim::call_kinds> calls{};
  for (const Script& script : scripts) {
    User user(script.setup);
    script.run(user);
    user.finish();
    for (std::size_t kind = 0; kind < calls.size(); ++kind) {
      calls.at(kind) += user.machine().calls(static_cast<sim::Call>(kind));
    }
  }
  for (std::size_t kind = 0; kind < calls.size(); ++kind) EXPECT_GT(calls.at(kind), 0) << kind;
}

}  // namespace
}  // namespace snug::model
