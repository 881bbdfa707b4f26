#include "base/settings.hpp"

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
  const Settings settings = parse_settings(" Backend : SIM, hard_limit:1G,,release_threshold: 0,");
  EXPECT_EQ(settings.backend, "sim");
  EXPECT_EQ(settings.hard_limit, gib);
  EXPECT_EQ(settings.release_threshold, 0);
}

TEST(Settings, ErrorsNameTheKey) {
  const auto refused = [](const char* text, const char* words) {
    return fails(Cause::invalid_argument, words, [&] { parse_settings(text); });
  };
  EXPECT_TRUE(refused("limit:1G", "unknown setting 'limit'; the settings are backend, hard_limit"));
  EXPECT_TRUE(refused("hard_limit=1G", "'hard_limit=1G' has no value; write key:value"));
  EXPECT_TRUE(refused("hard_limit:lots", "setting hard_limit: 'lots' is not a size"));
}

}  // namespace
}  // namespace snug
