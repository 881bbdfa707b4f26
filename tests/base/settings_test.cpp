#include "base/settings.hpp"

#include "backend/registry.hpp"
#include "base/text.hpp"
#include "support/failure.hpp"

namespace snug {
namespace {

TEST(Sizes, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("8GiB"), 8 * gib);
  EXPECT_EQ(parse_size(" 8 gb "), 8 * gib);
  EXPECT_EQ(parse_size("1.5G"), 1536 * mib);
  EXPECT_EQ(parse_size("2k"), 2 * kib);
  EXPECT_EQ(parse_size("8Gi"), 8 * gib);
  EXPECT_EQ(parse_size("Unlimited"), unlimited);
}

TEST(Sizes, AnythingElseIsRefused) {
  for (const char* text : {"", "GiB", "-1", "1.5", "1,5G", "8 GiBs", "8X", "1e9", "nan"}) {
    EXPECT_TRUE(fails(Cause::invalid_argument, "is not a size", [&] { parse_size(text); })) << text;
  }
  for (const char* text : {"inf", "18446744073709551615", "65P"}) {
    EXPECT_TRUE(fails(Cause::invalid_argument, "largest size", [&] { parse_size(text); })) << text;
  }
}

TEST(Sizes, AreWrittenInTheLargestUnit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536 * mib), "1.50 GiB");
  EXPECT_EQ(format_size(unlimited), "16.00 EiB");
}

TEST(Quoting, KeepsControlCharactersOutOfMessages) {
  EXPECT_EQ(quote("a\x1b[2J"), "'a\\x1b[2J'");
}

TEST(Settings, AreReadWithAnySpacingAndCase) {
  const Settings settings = parse_settings(
      " Backend : SIM, hard_limit:1G,,release_threshold: 0, STRATEGY:Buffers, memory_limit: 12.5 %,"
      "cache_limit:8 gb,pinned_limit:50%,wired_limit:2m,idle_reclaim:5 min");
  EXPECT_EQ(settings.backend, "sim");
  EXPECT_EQ(settings.strategy, StrategyName::buffers);
  EXPECT_EQ(settings.hard_limit.of(tib), gib);
  EXPECT_EQ(settings.release_threshold.of(tib), 0);
  EXPECT_EQ(settings.memory_limit.value_or(0).of(8 * gib), gib);
  EXPECT_EQ(settings.cache_limit.of(0), 8 * gib);
  EXPECT_EQ(settings.pinned_limit.of(2 * gib), gib);
  EXPECT_EQ(settings.wired_limit.of(0), 2 * mib);
  EXPECT_EQ(settings.idle_reclaim, std::chrono::minutes(5));
}

TEST(Settings, SpillIsAnAmountOrAutoOrOff) {
  EXPECT_EQ(parse_settings("spill:2G").spill, Amount(2 * gib));
  EXPECT_EQ(parse_settings("spill:50%").spill.value_or(0).of(2 * gib), gib);
  EXPECT_EQ(parse_settings("spill:Auto").spill, automatic_spill);
  for (const char* text : {"", "spill:1G,spill:off", "spill:0", "spill:0%"}) {
    EXPECT_FALSE(parse_settings(text).spill) << text;
  }
}

TEST(Settings, ASwitchTakesTheUsualWords) {
  for (const std::string word : {"on", "1", "True", "yes"})
    EXPECT_TRUE(parse_settings("debug:" + word).debug) << word;
  for (const std::string word : {"off", "0", "False", "no"})
    EXPECT_FALSE(parse_settings("debug:on,debug:" + word).debug) << word;
}

TEST(Settings, AVendorsWordLeadsToItsBackend) {
  for (const auto& [word, hint] : std::vector<std::pair<const char*, const char*>>{
           {"cpu", "mean host?"}, {"rocm", "mean hip?"}, {"xpu", "mean sycl?"}}) {
    EXPECT_TRUE(fails(Cause::unavailable, hint, [given = word] { check_backend_name(given); }));
  }
}

TEST(Settings, WhatIsShownCanBeReadBack) {
  const Settings settings =
      parse_settings("hard_limit:80%,cache_limit:1.5G,idle_reclaim:250ms,spill:auto");
  std::string text;
  for (const auto& [key, value] : describe(settings)) text += fmt::format("{}:{},", key, value);
  EXPECT_EQ(describe(parse_settings(text, parse_settings("memory_limit:1G"))), describe(settings));
}

TEST(Settings, ErrorsNameTheKeyAndTheNearestChoice) {
  for (const auto& [text, words] : std::vector<std::pair<const char*, const char*>>{
           {"hard_limt:1G",
            "unknown setting 'hard_limt'; did you mean hard_limit? Choose backend, "},
           {"expandable_segments:True", "a setting of PyTorch's own allocator; leave it out"},
           {"debug:2", "neither 'on' nor 'off'"},
           {"cache:0", "did you mean cache_limit?"},
           {"strategy:segment",
            "setting strategy: there is no strategy 'segment'; did you mean segments?"},
           {"hard_limit=1G", "'hard_limit=1G' has no value; write key:value"},
           {"hard_limit:lots", "setting hard_limit: 'lots' is not a size"},
           {"memory_limit:101%", "setting memory_limit: '101%' is not a percentage"},
           {"memory_limit:nan%", "is not a percentage"},
           {"spill:on", "setting spill: 'on' is not a size"},
           {"spill:on", "or write 'auto' or 'off'"},
           {"spill:101%", "setting spill: '101%' is not a percentage"},
           {"idle_reclaim:soon", "setting idle_reclaim: 'soon' is not a time"},
           {"idle_reclaim:inf", "is not a time"}}) {
    EXPECT_TRUE(fails(Cause::invalid_argument, words, [given = text] { parse_settings(given); }));
  }
}

}  // namespace
}  // namespace snug
