// Who gives what to whom. Each allocator here stands for a process.
#include <fcntl.h>

#include <future>

#include "base/text.hpp"
#include "support/eventually.hpp"
#include "support/street.hpp"

namespace snug {
namespace {

const Settings may_spill{.spill = 4 * gib};

std::vector<neighbours::Neighbour> ask_all_on(const Street& street,
                                              const neighbours::Question& question = {}) {
  return neighbours::Neighbourhood().ask(neighbours::sockets_for(street.machine->identity(0)),
                                         question, std::chrono::minutes(1));
}

void await_gifts(const Street& street) {
  wait_until([&] {
    return std::ranges::all_of(ask_all_on(street),
                               [](const auto& each) { return each.answer.offer.under_way == 0; });
  });
}

void await_a_claim(const Street& street) {
  wait_until([&] {
    return std::ranges::any_of(ask_all_on(street),
                               [](const auto& each) { return each.answer.offer.is_claiming != 0; });
  });
}

class NeighboursWith : public testing::TestWithParam<StrategyName> {};
INSTANTIATE_TEST_SUITE_P(Strategies, NeighboursWith, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(NeighboursWith, OneThatIsShortGetsAnothersCacheAtItsFirstTry) {
  const Street street;
  Tenant first = street.tenant({.strategy = GetParam(), .memory_limit = unlimited});
  Tenant second = street.tenant({.strategy = GetParam()});
  const Span kept = first.filled(20 * mib);
  first.peak_at(880 * mib);
  const Span wanted = second.filled(600 * mib);
  EXPECT_TRUE(first.is_whole(kept));
  EXPECT_TRUE(second.is_whole(wanted));
  EXPECT_EQ(second.heap.stats().counts.out_of_memory, 0);
}

TEST(Neighbours, CacheComesFromAHeapThatKeepsAllocatingOutOfIt) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  first.peak_at(900 * mib);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      first.peak_at(kib);
      first.peak_at(3 * mib);
    }
  });
  EXPECT_TRUE(second.is_whole(second.filled(600 * mib)));
}

TEST(Neighbours, SeveralGiveWhatNoneHasAlone) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  Tenant third = street.tenant();
  first.peak_at(450 * mib);
  second.peak_at(450 * mib, second.runtime.pools().add({.tag = "batch"}));
  EXPECT_TRUE(third.is_whole(third.filled(900 * mib)));
}

TEST(Neighbours, ASmallNeedLeavesMostOfTheCache) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  first.peak_at(Street::card - (2 * mib));
  second.filled(10 * mib);
  await_gifts(street);
  EXPECT_GE(first.held(), 700 * mib);
}

TEST(Neighbours, NobodyGivesForARequestThatCannotBeMet) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  Tenant limited = street.tenant({.hard_limit = 300 * mib});
  first.filled(400 * mib);
  first.peak_at(500 * mib);
  const std::size_t held = first.held();
  const std::string listed = fmt::format("holds {} (400.00 MiB live)", format_size(held));
  EXPECT_TRUE(fails(Cause::out_of_memory, listed, [&] { second.filled(700 * mib); }));
  EXPECT_TRUE(fails(Cause::out_of_memory, listed, [&] { limited.filled(400 * mib); }));
  await_gifts(street);
  EXPECT_EQ(first.held(), held);
}

TEST(Neighbours, OnlyThoseOnTheDeviceWithTheSettingTakePart) {
  const Street street;
  Tenant aloof(street.machine, {});
  Tenant elsewhere = street.tenant({}, 1);
  Tenant asking = street.tenant();
  aloof.peak_at(600 * mib);
  elsewhere.peak_at(600 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { asking.filled(600 * mib); }));
  asking.peak_at(300 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { aloof.filled(900 * mib); }));
  EXPECT_GE(elsewhere.held(), 600 * mib);
  EXPECT_GE(asking.held(), 300 * mib);
}

TEST(Neighbours, AGraphsPoolAndMemoryUnderQueuedWorkStay) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  first.peak_at(400 * mib, first.runtime.pools().add({.pin = Pin::pages}));
  first.peak_at(400 * mib);
  first.device.streams().set_stalled(nullptr, true);
  EXPECT_TRUE(
      fails(Cause::out_of_memory, "", [&] { second.heap.allocate(500 * mib, any_stream()); }));
  first.device.streams().set_stalled(nullptr, false);
  await_gifts(street);
  second.filled(500 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { second.filled(200 * mib); }));
}

TEST(Neighbours, AnAnswerWaitsForNoLock) {
  const Street street;
  Tenant first = street.tenant();
  first.filled(100 * mib);
  const auto live = [&] { return ask_all_on(street).at(0).answer.figures.live; };
  wait_until([&] { return live() == 100 * mib; });
  const HeapLock locked(first.heap);
  EXPECT_EQ(live(), 100 * mib);
}

TEST(Neighbours, PeaksThatComeInTurnAreAllMet) {
  const Street street;
  std::array jobs{street.tenant(), street.tenant()};
  const std::array weights{jobs[0].filled(100 * mib), jobs[1].filled(100 * mib)};
  for (std::size_t step = 0; step < 12; ++step) jobs.at(step % 2).peak_at(550 * mib);
  EXPECT_TRUE(jobs[0].is_whole(weights[0]) && jobs[1].is_whole(weights[1]));
}

TEST(Neighbours, OneThatHasGivenWaitsForTheTakersPeakToPass) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  first.peak_at(700 * mib);
  const Span taken = second.filled(700 * mib);
  auto again = std::async(std::launch::async, [&] { return first.filled(700 * mib); });
  await_a_claim(street);
  second.drop(taken);
  EXPECT_TRUE(first.is_whole(again.get()));
}

TEST(Neighbours, TheFiguresHaveTagsAndSleepingMemory) {
  const Street street;
  Tenant first = street.tenant();
  first.filled(30 * mib, first.runtime.pools().add({.tag = "weights"}));
  first.filled(50 * mib, first.runtime.pools().add({.tag = "kv"}));
  first.runtime.sleeping.sleep("kv", /*keep_contents=*/false);
  const neighbours::Answer answer = ask_all_on(street).at(0).answer;
  EXPECT_EQ(answer.figures.live, 30 * mib);
  EXPECT_EQ(answer.figures.held, first.held());
  EXPECT_EQ(answer.figures.sleeping, 50 * mib);
  EXPECT_EQ(answer.tags[0].name.view(), "kv");
  EXPECT_EQ(answer.tags[0].asleep, 50 * mib);
  EXPECT_EQ(answer.tags[1].name.view(), "weights");
  EXPECT_EQ(answer.tags[1].bytes, 30 * mib);
  EXPECT_EQ(answer.total, Street::card);
}

TEST(Neighbours, AWakeGetsTheCacheOfThoseThatRanMeanwhile) {
  const Street street;
  Tenant server = street.tenant();
  Tenant trainer = street.tenant();
  server.filled(700 * mib, server.runtime.pools().add({.tag = "kv"}));
  server.runtime.sleeping.sleep("kv", /*keep_contents=*/false);
  trainer.peak_at(900 * mib);
  server.runtime.sleeping.wake("kv");
  EXPECT_GE(server.held(), 700 * mib);
}

TEST(Neighbours, TheDriversOtherCallersGetCacheToo) {
  const Street street;
  Tenant first = street.tenant();
  Instance unstarted(street.machine, {.neighbours = true});
  EXPECT_FALSE(unstarted.reclaimer().ask_others(0, 500 * mib, /*partly=*/true));
  first.peak_at(900 * mib);
  EXPECT_FALSE(unstarted.reclaimer().ask_others(0, 2 * gib, /*partly=*/false));
  EXPECT_GE(first.held(), 900 * mib);
  EXPECT_TRUE(unstarted.reclaimer().ask_others(0, 500 * mib, /*partly=*/true));
  EXPECT_LE(first.held(), 400 * mib);
}

TEST(Neighbours, ACallOfTheDriversWaitsForWhatWasGivenToo) {
  const Street street;
  Tenant first = street.tenant();
  Tenant second = street.tenant();
  first.peak_at(900 * mib);
  const Span taken = second.filled(900 * mib);
  auto call = std::async(std::launch::async, [&] {
    return first.runtime.reclaimer().ask_others(0, 300 * mib, /*partly=*/false);
  });
  await_a_claim(street);
  second.drop(taken);
  EXPECT_TRUE(call.get());
}

TEST(Neighbours, ATrimFromOutsideCallsNoPoolsOwnFunctionAndWaitsInNoDriver) {
  const Street street;
  Tenant job = street.tenant(with_segments);
  sim::SimMemory& memory = job.device.memory();
  std::atomic<int> releases = 0;
  const PoolId own = job.runtime.pools().add(
      {.source = {[&](std::size_t size, int) { return to_pointer(memory.allocate(size)); },
                  [&](void* pointer, std::size_t size, int) {
                    ++releases;
                    memory.release(to_address(pointer), size);
                  }}});
  job.peak_at(100 * mib, own);
  job.peak_at(200 * mib);
  job.run(job.filled(300 * mib));
  const auto stalls = street.machine->stalls();
  ask_all_on(street, {.verb = neighbours::Question::Verb::trim});
  EXPECT_EQ(job.held(), 400 * mib);
  EXPECT_EQ(releases, 0);
  EXPECT_EQ(street.machine->stalls(), stalls);
  trim(job.heap, 0);
}

TEST(Neighbours, AProgramsFileUnderTheSocketsNumberIsLeftAlone) {
  const int null = open("/dev/null", O_RDONLY);
  const int number = dup(null);
  close(number);
  {
    Instance job(open_backend("sim"), {.neighbours = true});
    job.heaps.at(0);
    ASSERT_EQ(dup2(null, number), number);
  }
  EXPECT_EQ(close(number), 0);
  close(null);
}

TEST(SpillingNeighbours, OneWhoseEveryPauseIsTheOthersTurnMakesWayUnasked) {
  const Street street;
  std::array servers{street.tenant(may_spill), street.tenant(may_spill)};
  std::array<Span, 2> models{};
  for (std::size_t turn = 0, unasked = 0; unasked < 4; ++turn) {
    Tenant& server = servers.at(turn % 2);
    Span& model = models.at(turn % 2);
    server.run({});
    if (model.size == 0) model = server.filled(700 * mib);
    server.run(model);
    const bool was_resident = server.spilled() == 0;
    nap(4 * neighbours::least_rest);
    unasked = was_resident && server.spilled() >= 400 * mib ? unasked + 1 : 0;
  }
  await_gifts(street);
  EXPECT_TRUE(servers[0].is_whole(models[0]) && servers[1].is_whole(models[1]));
}

TEST(SpillingNeighbours, TwoModelsTakeTurnsAndOnlyWhatMustMoves) {
  const Street street;
  std::array servers{street.tenant(may_spill), street.tenant(may_spill)};
  std::array<Span, 2> models{};
  for (std::size_t turn = 0; turn < 4; ++turn) {
    Tenant& server = servers.at(turn % 2);
    Span& model = models.at(turn % 2);
    server.run({});
    if (model.size == 0) model = server.filled(700 * mib);
    const Counts before = server.heap.stats().counts;
    for (int token = 0; token < 4; ++token) server.run(model);
    await_gifts(street);
    EXPECT_EQ(server.spilled(), 0) << turn;
    EXPECT_EQ(server.heap.stats().counts.moved_out, before.moved_out) << turn;
    EXPECT_LE(servers.at(1 - (turn % 2)).spilled(), 600 * mib) << turn;
    EXPECT_FALSE(server.runtime.spilling.count_launch()) << "its launches are still examined";
  }
  EXPECT_TRUE(servers[0].is_whole(models[0]) && servers[1].is_whole(models[1]));
}

TEST(SpillingNeighbours, OneWithWorkQueuedKeepsItsMemory) {
  const Street street;
  Tenant first = street.tenant(may_spill);
  Tenant second = street.tenant(may_spill);
  const Span model = first.filled(700 * mib);
  first.run(model);
  first.device.streams().set_stalled(nullptr, true);
  second.heap.allocate(700 * mib, any_stream());
  await_gifts(street);
  first.device.streams().set_stalled(nullptr, false);
  EXPECT_EQ(first.spilled(), 0);
  EXPECT_EQ(first.heap.stats().counts.moves_timed_out, 0);
  EXPECT_GE(second.spilled(), 400 * mib);
}

TEST(SpillingNeighbours, LiveMemoryStaysForOneThatCannotSpillOrInAPoolThatStays) {
  const Street street;
  Tenant first = street.tenant(may_spill);
  Tenant plain = street.tenant();
  Tenant spilling = street.tenant(may_spill);
  first.run({});
  const Span fixed = first.filled(500 * mib, first.runtime.pools().add({.spill = Spill::never}));
  first.filled(300 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { plain.filled(400 * mib); }));
  EXPECT_EQ(first.spilled(), 0);
  spilling.filled(700 * mib);
  EXPECT_GE(first.spilled(), 300 * mib);
  EXPECT_EQ(first.device.host_bytes(fixed.address, fixed.size), 0);
}

TEST(SpillingNeighbours, OneThatCanSpillGivesBackToOneThatCannot) {
  const Street street;
  Tenant trainer = street.tenant();
  Tenant server = street.tenant(may_spill);
  trainer.peak_at(800 * mib);
  server.run({});
  const Span model = server.filled(600 * mib);
  std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) server.run(model);
  });
  trainer.heap.allocate(750 * mib, any_stream());
  busy = {};
  await_gifts(street);
  EXPECT_GE(server.spilled(), 350 * mib);
  EXPECT_TRUE(server.is_whole(model));
}

TEST(SpillingNeighbours, TwoThatWorkAtOnceLoseNoByte) {
  const Street street;
  const auto work = [&] {
    Tenant job = street.tenant(may_spill);
    job.run({});
    std::array<Span, 7> layers{};
    for (Span& layer : layers)
      layer = {to_address(job.heap.allocate(100 * mib, nullptr)), 100 * mib};
    for (std::size_t step = 0; step < 12; ++step) {
      for (const Span& layer : layers) {
        job.run(layer);
        const spilling::Spilling::Pass still(job.runtime.spilling);
        std::byte& last = street.machine->byte_at(layer.end() - 1);
        EXPECT_TRUE(step == 0 || last == static_cast<std::byte>(step));
        last = static_cast<std::byte>(step + 1);
      }
      nap(std::chrono::milliseconds(step % 3 == 0 ? 5 : 0));
    }
  };
  const std::array jobs{std::jthread(work), std::jthread(work)};
}

}  // namespace
}  // namespace snug
