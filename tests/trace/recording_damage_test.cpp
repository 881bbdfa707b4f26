// Recordings that are cut short, corrupt, or of a later release.
#include <cstdio>

#include "features/recording/encoder.hpp"
#include "support/failure.hpp"
#include "support/recorded.hpp"
#include "trace/read.hpp"

namespace snug {
namespace {

using recording::Type;

std::string whole_recording(int version = 1) {
  return bytes_of_file(fmt::format("tests/trace/fixtures/version{}.snug", version));
}

Trace read_recorded_bytes(std::string bytes) {
  Input input(fmemopen(bytes.data(), bytes.size(), "rb"), "job.snug");
  return read_trace(input);
}

std::uint64_t allocations_on_all(const Trace& trace) {
  std::uint64_t count = 0;
  for (const DeviceActivity& device : trace.devices) count += device.allocations;
  return count;
}

void expect_cut_at(const Trace& trace, const std::string& whole, std::size_t size) {
  ASSERT_EQ(trace.warnings.size(), 1) << size;
  EXPECT_NE(trace.warnings[0].find("cut short"), std::string::npos);
  const auto kept = [&](RecordedAt each) {
    return each.type == Type::allocate && each.end <= size;
  };
  EXPECT_EQ(allocations_on_all(trace), std::ranges::count_if(records_in(whole), kept)) << size;
}

template <typename... Fields>
std::string one_record(Type type, Fields... fields) {
  std::string bytes(recording::Encoder::room_needed, '\0');
  std::uint64_t address = 0;
  recording::Encoder encoder(bytes.data(), address);
  encoder.record(type, static_cast<std::uint64_t>(fields)...);
  return {bytes.data(), encoder.end()};
}

// With heap 0 defined, and the records from byte 26 on.
std::string recording_of(const std::string& records, int version = 1) {
  std::string chunk =
      std::string(recording::chunk_header_size, '\0') + one_record(Type::heap) + records;
  recording::seal_chunk(chunk.data(), chunk.size() - recording::chunk_header_size,
                        recording::file_header_size);
  return whole_recording(version).substr(0, recording::file_header_size) + chunk;
}

TEST(RecordingDamage, AStackNamesOnlyWhatCameBefore) {
  const std::string frame = one_record(Type::frame, 0, 7);
  for (const std::string& records :
       {frame + one_record(Type::stack, 0, 1, 1), frame + one_record(Type::stack, 0, 0, 2),
        frame + one_record(Type::stack, 0, 0, 0),
        one_record(Type::allocate, 0, 2, 1, 1, 0, 0, 0, 1)}) {
    EXPECT_TRUE(fails(Cause::invalid_argument, "was never defined",
                      [&] { read_recorded_bytes(recording_of(records)); }));
  }
}

TEST(RecordingDamage, TheChecksumIsTheUsualOne) {
  EXPECT_EQ(recording::checksum("123456789"), 0xcbf43926);
  EXPECT_EQ(recording::checksum("The quick brown fox jumps over the lazy dog"), 0x414fa339);
}

TEST(RecordingDamage, ACutAnywhereKeepsEveryWholeEvent) {
  for (const std::string& whole : {whole_recording(1), whole_recording(2)}) {
    ASSERT_GT(whole.size(), 300);
    for (std::size_t size = 1; size < whole.size(); ++size) {
      expect_cut_at(read_recorded_bytes(whole.substr(0, size)), whole, size);
    }
  }
}

TEST(RecordingDamage, ZerosInPlaceOfTheLastBlocksAreACut) {
  const std::string whole = whole_recording();
  for (std::size_t size = recording::file_header_size; size < whole.size() - 2; size += 7) {
    expect_cut_at(read_recorded_bytes(whole.substr(0, size) + std::string(512, '\0')), whole, size);
  }
}

TEST(RecordingDamage, NoFlippedBitGoesUnnoticed) {
  const std::string whole = whole_recording();
  for (std::size_t at = recording::file_header_size; at < whole.size(); ++at) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (at % 8)));
    EXPECT_TRUE(fails(Cause::invalid_argument, "fails its checksum", [&] {
      read_recorded_bytes(bytes);
    })) << at;
  }
}

TEST(RecordingDamage, NoMissingChunkGoesUnnoticed) {
  std::string bytes = whole_recording();
  const std::size_t first = recording::file_header_size;
  bytes.erase(first, recording::chunk_header_size + recording::load_word(&bytes[first]));
  EXPECT_TRUE(fails(Cause::invalid_argument, "byte 12: the recording is corrupt",
                    [&] { read_recorded_bytes(bytes); }));
}

TEST(RecordingDamage, ErrorsNameTheByteAndTheCause) {
  std::string newer = whole_recording();
  newer[8] = 3;
  const std::string buffer = one_record(Type::allocate, 0, 0, 5);
  const std::vector<std::pair<std::string, const char*>> cases{
      {newer, "byte 8: the recording has version 3 of the format"},
      {whole_recording() + "more", "goes on after its end"},
      {recording_of(one_record(Type::end) + buffer), "byte 28: the recording is corrupt: the file"},
      {recording_of(one_record(Type::free)),
       "byte 26: the recording is corrupt: no buffer is live"},
      {recording_of(buffer + buffer), "byte 31: the recording is corrupt: a buffer is live"},
      {recording_of(one_record(Type::use, 3)), "heap 3 was never defined"},
      {recording_of(one_record(Type::heap, 1)), "heap 1 is defined twice"},
      {recording_of(one_record(Type::heap, 1, tib)), "no device 1099511627776"},
      {recording_of(one_record(Type::allocate)), "no buffer of 0 bytes"},
      {recording_of(one_record(Type::inherit, 0, 0, max_bytes + 1)), "no buffer of 7205759"},
      {recording_of(one_record(Type::allocate, 0, 0, 5, 1, 0, 0, 31)), "no alignment of 2^31"},
      {recording_of(one_record(Type::sleep)), "no pool 0"},
      {recording_of(one_record(Type::pool, 0, 1, 0, 9)), "a text runs past"},
      {recording_of(one_record(Type::launch, 0, 0, 0, 33), 2), "names 0x10, where no buffer"},
      {recording_of(buffer + one_record(Type::touch, 0, 1, 3), 2), "names 0x1, where no buffer"},
      {recording_of(one_record(Type::launch, 0, 0, tib), 2), "no kernel 1099511627776"},
      {recording_of(one_record(Type::moved, 4), 2), "heap 4 was never defined"},
      {recording_of("\3\1\x80"), "a number is unfinished"},
      {recording_of("\3\12" + std::string(9, '\xff') + "\2"), "more than 64 bits"},
      {recording_of("\3\5\1"), "runs past the end of its chunk"},
      {recording_of(std::string(mib, '\0')), "the limit is 1048576"},
  };
  for (const auto& each : cases) {
    EXPECT_TRUE(fails(Cause::invalid_argument, each.second, [&] {
      read_recorded_bytes(each.first);
    })) << each.second;
  }
}

TEST(RecordingDamage, WhatALaterReleaseAddsIsSkipped) {
  const Trace trace = read_recorded_bytes(recording_of(
      std::string("\xc8\2\1\2") + one_record(Type::heap, 1, 0, 9) +
      one_record(Type::allocate, 0, 0, 5, 1, 0, 64, 0, 0, 123, 456) + one_record(Type::end, 7)));
  EXPECT_EQ(trace.peak_live, 5);
  EXPECT_EQ(trace.warnings, std::vector<std::string>());
}

TEST(RecordingDamage, Version1KnowsNothingOfSpilling) {
  const Trace trace = read_recorded_bytes(recording_of(
      one_record(Type::allocate, 0, 0, 5) + one_record(Type::launch, 9, 0, 0, 33) +
      one_record(Type::spilled, 0, 5) + one_record(Type::free) + one_record(Type::end)));
  EXPECT_TRUE(trace.launches.empty() && trace.spilled.empty());
}

TEST(RecordingDamage, ALaunchLeavesOutBuffersThatSleepOrAreGone) {
  const Trace trace = read_recorded_bytes(recording_of(
      one_record(Type::allocate, 0, 0, 5) + one_record(Type::touch, 0, 1) + one_record(Type::free) +
          one_record(Type::allocate, 0, 2, 5, 1, 1) + one_record(Type::sleep, 0, 1) +
          one_record(Type::launch, 0, 77, 0, 1, 0, 123),
      2));
  ASSERT_EQ(trace.launches.size(), 1);
  EXPECT_EQ(trace.launches[0].buffers, 0);
  EXPECT_EQ(trace.launches[0].kind, Launch::Kind::kernel);
}

TEST(RecordingDamage, SleepCannotMakeASmallFileVast) {
  std::string records;
  for (int i = 0; i < 1000; ++i) records += one_record(Type::allocate, 0, 2, 1, 1, 1);
  // Sleeping twice adds no events, which keeps this quick, but it counts.
  for (int i = 0; i < 25000; ++i) records += one_record(Type::sleep, 0, 1);
  EXPECT_TRUE(fails(Cause::invalid_argument, "go to sleep more than",
                    [&] { read_recorded_bytes(recording_of(records)); }));
}

}  // namespace
}  // namespace snug
