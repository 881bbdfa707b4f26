#include <unistd.h>

#include <fstream>
#include <sstream>

#include "support/failure.hpp"
#include "trace/read.hpp"

namespace snug {
namespace {

class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view content) {
    std::ofstream(path_, std::ios::binary) << content;
  }
  ~TemporaryFile() { unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = fmt::format("{}snugalloc-{}.csv", testing::TempDir(), getpid());
};

std::string events_of(std::string_view content) {
  std::string text;
  for (const TraceEvent& event : read_trace(TemporaryFile(content).path()).events) {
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
  EXPECT_TRUE(refused("alloc,1,100,0\n", "line 1: the header needs one 'action' column"));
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
  std::ostringstream whole;
  whole << std::ifstream("bench/traces/gnn_train.csv.gz", std::ios::binary).rdbuf();
  std::string bytes = whole.str();
  EXPECT_TRUE(refused(bytes.substr(0, bytes.size() / 2), "the gzip data is cut short"));
  bytes[bytes.size() - 6] ^= 1;  // In the checksum.
  EXPECT_TRUE(refused(bytes, "the gzip data is corrupt"));
}

}  // namespace
}  // namespace snug
