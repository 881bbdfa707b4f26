// Each call that reaches the driver fails in turn, in a process of its own.
#include <set>
#include "hooks/child.hpp"

namespace snug::stand_in {
namespace {

// The test's steps may fail once, since only one of the driver's calls does.
template <typename Step>
void insist(const Step& step, Place place = Place::current()) {
  if (step() != cuda::success) ok(step(), place);
}

Buffer insist_on_buffer(std::size_t size, Stream stream) {
  Buffer buffer{.size = size};
  insist([&] { return cuMemAllocAsync(&buffer.address, size, stream.handle); });
  return use(buffer, stream);
}

// A free that fails may have freed the buffer.
template <typename Step>
void insist_on_free(const Step& step, Place place = Place::current()) {
  if (step() == cuda::success) return;
  if (const Result again = step(); again != cuda::error_invalid_value) ok(again, place);
}

void insist_on_free_on(Stream stream, Buffer buffer, Place place = Place::current()) {
  insist_on_free([&] { return cuMemFreeAsync(buffer.address, stream.handle); }, place);
}

void change_streams(Stream first, Stream second) {
  for (const Stream stream : {first, second, Stream{}}) {
    insist_on_free_on(stream, insist_on_buffer(4 * mib, stream));
  }
  insist([&] { return cuStreamDestroy_v2(first.handle); });
  Stream next;
  insist([&] { return cuStreamCreate(&next.handle, cuda::stream_non_blocking); });
  insist_on_free_on(next, insist_on_buffer(4 * mib, next));
}

void capture_beside_work(Stream captured, Stream other) {
  insist_on_free_on(captured, insist_on_buffer(4 * mib, captured));
  insist([&] { return cuStreamBeginCapture_v2(captured.handle, capture_mode_global); });
  insist_on_free_on(other, insist_on_buffer(4 * mib, other));
  void* pool = nullptr;
  insist([&] { return cuDeviceGetDefaultMemPool(&pool, 0); });
  insist([&] { return cuMemPoolTrimTo(pool, 0); });
  void* graph = nullptr;
  insist([&] { return cuStreamEndCapture(captured.handle, &graph); });
}

void use_plain_buffers(Stream first, Stream second) {
  for (const Stream stream : {first, second}) {
    insist_on_free_on(stream, insist_on_buffer(4 * mib, stream));
    Buffer buffer{.size = 4 * mib};
    insist([&] { return cuMemAlloc_v2(&buffer.address, buffer.size); });
    claim_for_host(buffer.pointer(), buffer.size);
    insist_on_free([&] { return cuMemFree_v2(buffer.address); });
  }
}

void reset_after_work(Stream first, Stream second) {
  for (const Stream stream : {first, second}) {
    insist_on_free_on(stream, insist_on_buffer(4 * mib, stream));
  }
  insist([] { return cuDevicePrimaryCtxReset_v2(0); });
  cuda::Context context = nullptr;
  insist([&] { return cuDevicePrimaryCtxRetain(&context, 0); });
  Stream next;
  insist([&] { return cuStreamCreate(&next.handle, cuda::stream_non_blocking); });
  insist_on_free_on(next, insist_on_buffer(4 * mib, next));
}

// Nothing is live, and all goes back to the driver, but for a page that it would not take.
void expect_nothing_lost(std::string_view failed) {
  free_on({}, use(allocate(4 * mib, {}), {}));
  EXPECT_EQ(live_bytes() + own_allocations(), 0);
  ok(cuCtxSynchronize());
  ok(snug_trim(heap(), 0, 0));
  EXPECT_LE(used_bytes(0), failed == "cuMemRelease" ? 2 * mib : 0);
}

void fail_each_call_of(void (*script)(Stream, Stream)) {
  using Name = std::array<char, 64>;
  let_polling_wait();
  std::set<std::string> failed;
  for (int after = 0; !testing::Test::HasFailure(); ++after) {
    SCOPED_TRACE("after " + std::to_string(after) + " calls");
    Pipe names;
    said_during([&] {
      const Child child(
          [&] {
            const Stream first = start();
            const Stream second = new_stream();
            fail_call("", error_unknown, after);
            script(first, second);
            Name name{};
            take_failed_call().copy(name.data(), name.size() - 1);
            names.send(name);
            SCOPED_TRACE(name.data());
            expect_nothing_lost(name.data());
          },
          Ending::at_once);
    });
    const auto name = names.receive<Name>();
    if (name[0] == 0) break;
    failed.emplace(name.data());
  }
  EXPECT_TRUE(failed.contains("cuMemMap") && failed.contains("cuEventRecord"));
}

TEST(Failures, AsStreamsComeAndGo) {
  fail_each_call_of(change_streams);
}

TEST(Failures, DuringACapture) {
  fail_each_call_of(capture_beside_work);
}

TEST(Failures, InAReset) {
  fail_each_call_of(reset_after_work);
}

TEST(PlainFailures, InAllocationsAndFrees) {
  fail_each_call_of(use_plain_buffers);
}

}  // namespace
}  // namespace snug::stand_in
