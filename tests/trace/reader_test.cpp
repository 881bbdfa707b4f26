#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <sstream>

#include "fuzz/reading.hpp"
#include "support/failure.hpp"
#include "support/rig.hpp"
#include "trace/formats/table.hpp"
#include "trace/id_table.hpp"

namespace snug {
namespace {

std::string content_of(const std::filesystem::path& file) {
  std::ostringstream whole;
  whole << std::ifstream(file, std::ios::binary).rdbuf();
  return whole.str();
}

// The stack of each allocation, innermost first.
std::string stacks_of(std::string content) {
  const Trace trace = fuzz::read_bytes(std::move(content));
  std::string text;
  for (const TraceEvent& event : trace.events) {
    if (event.action != Action::allocate) continue;
    for (StackId id = trace.sites[event.site].stack; id != no_stack; id = trace.stacks.caller(id)) {
      const Frame& frame = trace.stacks.frames()[trace.stacks.innermost(id)];
      text += fmt::format("{}@{}:{} ", frame.function, frame.file, frame.line);
    }
    text += "| ";
  }
  return text;
}

std::string events_of(std::string_view content) {
  std::string text;
  for (const TraceEvent& event : fuzz::read_bytes(std::string(content)).events) {
    text += fmt::format("{}:{}:{}:{} ", static_cast<int>(event.action), event.slot, event.size,
                        event.stream);
  }
  return text;
}

testing::AssertionResult refused(std::string_view content, std::string_view words) {
  return fails(Cause::invalid_argument, words, [&] { events_of(content); });
}

TEST(TraceReader, ReadsFilesAsPeopleSaveThem) {
  for (const char* content : {
           "action,id,size,stream\nalloc,7,100,9\nstep,,,\nfree,7,100,0\nalloc,7,0,9\n",
           "action,id,size,stream\nalloc,7,100,9\nstep\nfree,7,,0\nalloc,7,0,9",
           "\xef\xbb\xbfstream,action,id,size\r\n9,alloc,7,100\r\n,step\r\n0,free,7,100\r\n9,alloc,"
           "7,0\r\n",
           "Action;ID;Size;Stream\rALLOC;7;100;9\r;;;\rstep;;;\rfree;7;100;0\ralloc;7;0;9\r",
           "\n\"action\", id, size, stream, note\n\"alloc\", \"7\", 100, 9, "
           "x\n\nstep\nfree,7,100,0,,\nalloc,7,0,9",
       }) {
    EXPECT_EQ(events_of(content), "0:0:100:1 2:0:0:0 1:0:100:0 0:0:0:1 ") << content;
  }
}

TEST(TraceReader, NamesTheLineOfAMalformedRow) {
  const std::string start = "action,id,size,stream\r\nalloc,1,100,0\r\n\r\n";
  EXPECT_TRUE(refused(start + "grow,2,1,0", "line 4: action is 'grow'"));
  EXPECT_TRUE(refused(start + "alloc,2,-5,0", "line 4: size is '-5'"));
  EXPECT_TRUE(refused(start + "alloc,2,1.5,0", "line 4: size is '1.5'"));
  EXPECT_TRUE(refused(start + "alloc,2,18446744073709551616,0", "line 4: size is '1844"));
  EXPECT_TRUE(refused(start + "alloc,2,10", "line 4: stream is ''"));
  EXPECT_TRUE(refused(start + "alloc,2,1,024,0", "line 4: there are 5 fields"));
  EXPECT_TRUE(refused(start + "alloc,1,10,0", "line 4: id 1 is allocated while still live"));
  EXPECT_TRUE(
      refused(start + "free,1,100,0\nfree,1,100,0", "line 5: id 1 is freed but is not live"));
  EXPECT_TRUE(refused(start + "free,1,99,0", "line 4: id 1 is freed with size 99"));
  EXPECT_TRUE(refused(start + std::string(1 << 20, 'x'), "line 4: the line is longer"));
}

TEST(TraceReader, SaysWhyAFileIsNoTrace) {
  EXPECT_TRUE(refused("", "the file is empty"));
  EXPECT_TRUE(refused("alloc,1,100,0\n", "line 1: this is no snapshot"));
  EXPECT_TRUE(refused("action,id,size,size,stream\n", "one 'size' column"));
  EXPECT_TRUE(
      refused("\xff\xfe"
              "a",
              "UTF-16"));
  EXPECT_TRUE(fails(Cause::invalid_argument, "cannot open no/such: No such file",
                    [] { read_trace("no/such"); }));
  EXPECT_TRUE(fails(Cause::invalid_argument, "cannot read bench: Is a directory",
                    [] { read_trace("bench"); }));
}

TEST(TraceReader, RefusesDamagedGzip) {
  std::string bytes = content_of("bench/traces/gnn_train.csv.gz");
  EXPECT_TRUE(refused(bytes.substr(0, bytes.size() / 2), "the gzip data is cut short"));
  bytes[bytes.size() - 6] ^= 1;  // In the checksum.
  EXPECT_TRUE(refused(bytes, "the gzip data is corrupt"));
}

TEST(TraceReader, FindsAProfilesStacksInTheCallsOfTheSameThread) {
  const auto call = [](int thread, int start, int length, const char* category, const char* name) {
    return fmt::format(R"({{"tid":{},"ts":{},"dur":{},"cat":"{}","name":"{}"}},)", thread, start,
                       length, category, name);
  };
  const auto allocation = [](int time) {
    return fmt::format(
        R"({{"name":"[memory]","tid":1,"ts":{0},"args":{{"Addr":{0},"Bytes":1,"Device Type":1}}}},)",
        time);
  };
  EXPECT_EQ(stacks_of("[" + call(1, 10, 5, "cpu_op", "aten::add") +
                      call(1, 10, 8, "python_function", "<built-in method add at 0x7f>") +
                      call(1, 1, 30, "python_function", "my (old)/a.py(7): f") +
                      call(1, 0, 50, "user_annotation", "ProfilerStep#3") +
                      call(2, 0, 99, "cpu_op", "other") + allocation(12) + allocation(20) +
                      allocation(40) + "{}]"),
            "aten::add@:0 <built-in method add>@:0 f@my (old)/a.py:7 | f@my (old)/a.py:7 | | ");
}

TEST(TraceReader, KeepsASnapshotsFramesInOrderAndAsUtf8) {
  EXPECT_EQ(stacks_of("(dp0\nVdevice_traces\n(((Vaction\nValloc\nVaddr\nI1\nVsize\nI1\nVframes\n("
                      "(Vname\nV\xe9\\u20ac\\U0001f600\nVfilename\nV??\nd"
                      "(Vname\nVmain\nVfilename\nVa.py\nVline\nI3\ndldlls."),
            "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80@:0 main@a.py:3 | ");
}

TEST(WordScan, AgreesWithPlainLoops) {
  std::mt19937_64 chance(2);
  for (int round = 0; round < 20000; ++round) {
    std::string bytes(word_scan::block, '0');
    for (char& c : bytes)
      c = static_cast<char>(chance() % 12 == 0 ? chance() : '0' + (chance() % 10));
    std::uint32_t marks = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (bytes[i] == ';' || static_cast<unsigned char>(bytes[i]) <= '"') marks |= 1U << i;
    }
    ASSERT_EQ(word_scan::marks_in_block(bytes.data(), ';'), marks);
    const std::string_view digits = std::string_view(bytes).substr(0, chance() % 17);
    ASSERT_EQ(word_scan::short_number(digits), Table::parse<std::uint64_t>(digits, 10));
  }
}

TEST(IdTable, AgreesWithAMap) {
  std::mt19937_64 chance(1);
  IdTable<int> table;
  std::map<std::uint64_t, int> map;
  for (int i = 0; i < 20000; ++i) {
    const std::uint64_t id = (chance() % 500) << 21;
    const int* found = table.find(id);
    ASSERT_EQ(found != nullptr, map.contains(id));
    if (found == nullptr) {
      *table.add(id) = map[id] = i;
    } else {
      ASSERT_EQ(*found, map.extract(id).mapped());
      ASSERT_EQ(table.add(id), nullptr);
      table.erase(id);
    }
  }
}

TEST(TraceReader, ReplaysAJobWithAStreamForEachRequest) {
  std::string content = "action,id,size,stream\n";
  for (int i = 1; i <= 600; ++i) {
    content += fmt::format("alloc,{0},4000000,{0}\n", i);
    if (i > 1) content += fmt::format("free,{},,{}\n", i - 1, i);
  }
  const Replay result = replay(fuzz::read_bytes(content), *simulate({}));
  EXPECT_EQ(result.peaks.live, 8'000'000);
  EXPECT_LE(result.peaks.held, 32 * mib);
}

TEST(Player, GivesItsStreamsBackIfItCannotStart) {
  Rig rig;
  // The lowest free handle is always the next.
  StreamHandle first = rig.streams.create_stream();
  rig.streams.destroy_stream(first);
  Trace trace;
  trace.streams = 4;
  for (std::uint64_t after = 0; after < 6; ++after) {
    rig.machine->inject(sim::Call::identify, after);
    EXPECT_TRUE(fails(Cause::driver, "", [&] { const Player player(trace, *rig.runtime); }));
    StreamHandle next = rig.streams.create_stream();
    EXPECT_EQ(next, first) << after;
    rig.streams.destroy_stream(next);
  }
}

}  // namespace
}  // namespace snug
