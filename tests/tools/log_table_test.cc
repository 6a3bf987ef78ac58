#include "tools/cli/log_table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_replace.h"
#include "tests/tools/program_fixture.h"
#include "tools/support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size);

namespace mjgrad::tools {
namespace {

using std::literals::operator""s;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;
using ::testing::ThrowsMessage;

constexpr char kClean[] =
    "time,ctrl.u,sensor.höhe\n0,1.125,-0.25\n0.5,1234.5,\n1,-2e-3,7\n";

std::string Changed(
    std::initializer_list<std::pair<std::string_view, std::string_view>> edits,
    std::string_view text = kClean) {
  return absl::StrReplaceAll(text, edits);
}

std::string German() {
  return Changed({{",", ";"}, {".u", ".u"}, {".h", ".h"}, {".", ","}});
}

// `mark` comes first, and each character takes `width` bytes.
std::string Wide(std::string mark, int width, bool big_endian) {
  for (const char byte : Changed({{"ö", "\xf6"}, {"\n", "\r\n"}})) {
    std::string unit(width, '\0');
    unit[big_endian ? width - 1 : 0] = byte;
    mark += unit;
  }
  return mark;
}

const std::string kSameAsClean[] = {
    kClean,
    "\ufeff"s + kClean,
    "\ufeff" + Changed({{"ö", "\xf6"}}),
    "time qpos.0 logged at 200 Hz\n"s + kClean,
    Wide("\xff\xfe", 2, false),
    Wide("\xfe\xff", 2, true),
    Wide("", 2, false),
    Wide("", 2, true),
    Wide("\xff\xfe\0\0"s, 4, false),
    Wide("\0\0\xfe\xff"s, 4, true),
    Wide("", 4, false),
    Wide("", 4, true),
    Changed({{"ö", "\xf6"},
             {"-0",
              "\x96"
              "0"},
             {",7",
              ",\xa0"
              "7"}}),
    Changed({{"\n", "\r\n"}}),
    Changed({{"\n", "\r"}}),
    Changed({{"\n", "\r\r\n"}}) + "\x1a",
    Changed({{"7\n", "7"}}),
    German(),
    "sep=;\n" + German(),
    "sep=:\n" + Changed({{",", ":"}}),
    Changed({{"1234,5", "1.234,5"}}, German()),
    Changed({{"1234,5", "1\u202f234,5"}}, German()),
    Changed({{";", "\t"}}, German()),
    '"' + Changed({{";", "\",\""}, {"7\n", "7\""}, {"\n", "\"\n\""}}, German()),
    Changed({{"1234.5", "\"1,234.5\""}}),
    Changed({{"1234.5", "1'234.5"}}),
    Changed({{",", "\t"}}),
    Changed({{",", " , "}, {"\n", " \u00a0\n\u200b"}}),
    "# " + Changed({{",\n", " nan\n"}, {",", "  "}}),
    "Run 3, \"arm 5\" long,,\ntime, 12:30\n\n"s + kClean,
    "\"An open quote\n"s + kClean,
    Changed({{"e\n", "e\ns,N m,m\n"}}),
    Changed({{"e\n", "e\n[s],1,-\n"}}),
    Changed({{"e\n", "e\n,N,m\n"}}),
    Changed({{"\n", ",,\n,,,,\n\n# a comment\n"}}),
    Changed({{"\n1,", "\ntime,ctrl.u,sensor.höhe\n1,"}}),
    Changed({{",\n", ",NaN\n"}, {"-", "\u2212"}, {"7", "+7.0E+00"}}),
    Changed({{",\n", ",#N/A\n"}, {"time", "Time [s]"}, {"ctrl", "CTRL"}}),
    ",ctrl.u,note,sensor.höhe,time\n0,1.125,\"a, \"\"b\"\"\nc\",-.25,0\n"s +
        "1,1234.5,,,.5\n2,-2e-3,x,7.,1\n",
    "time,a 5\" wheel,ctrl.u,sensor.höhe\n0,6\" now, \"1.125\" ,-0.25\n"s +
        "0.5,,1234.5,\"\"\n1,\"\"\"\",-2e-3,7\n",
    Changed({{",\n", " \"\" \n"}, {",", "  "}, {"5\n", "5 \t\n"}}),
    // Between spaces, a closing quote ends its cell as well.
    "\"time\"ctrl.u sensor.höhe\n\"0\"1.125\t-0.25\n0.5 \"1234.5\"-\n1 -2e-3 7",
    Changed({{"1234.5", "\u00a0\"1,234.5\"\u00a0"}}),
    "sep=\"\n" + Changed({{",", "\""}}),
    // To a detector of languages, so many e's are Italian in Latin-1.
    Changed({{"\n0,", "\n0e0,"}, {"5,", "5e0,"}, {"1,", "1e0,"}, {"7", "7e0"}}),
};

TEST(LogTableTest, EverySpellingGivesTheSameNumbers) {
  for (const std::string& bytes : kSameAsClean) {
    SCOPED_TRACE(bytes);
    const LogTable table = ParseLog(bytes);
    EXPECT_THAT(table.times, ElementsAre(0, 0.5, 1));
    ASSERT_EQ(table.columns.size(), 2);
    EXPECT_EQ(table.columns[0].name, "ctrl.u");
    EXPECT_THAT(table.columns[0].values, ElementsAre(1.125, 1234.5, -0.002));
    EXPECT_EQ(table.columns[1].name, "sensor.höhe");
    EXPECT_THAT(table.columns[1].values, ElementsAre(-0.25, IsNan(), 7));
  }
}

// ICU's detector, which judges by language, misreads each of these.
TEST(LogTableTest, TheLanguageDoesNotDecideTheEncoding) {
  const LogTable western =
      ParseLog("time\tctrl.u\tsensor.velocit\xe0\tsensor.coppia\n0\t1\t2\t3\n");
  EXPECT_EQ(western.columns.at(1).name, "sensor.velocità");
  for (const std::u16string title :
       {u"# Журнал испытаний робота", u"\t\tロボットの試験記録です。第三回"}) {
    std::string unmarked;
    for (const char16_t unit :
         title + u"\ntime,sensor.угол\n0e0,1e0\n1e0,2e0\n2e0,3e0\n") {
      unmarked += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    }
    EXPECT_EQ(ParseLog(unmarked).columns.at(0).name, "sensor.угол");
  }
}

TEST(LogTableTest, ReadsAllOfWindows1252) {
  EXPECT_EQ(ParseLog("time,sensor.n\x9cud_\x80\n0,1\n").columns.at(0).name,
            "sensor.nœud_€");
}

TEST(LogTableTest, CountsLinesAsAnEditorDoes) {
  const LogTable table =
      ParseLog("title\r\ntime,note,sensor.x\r\n\r\n0,\"a\r\nb\",1\r\n1,,2\r\n");
  EXPECT_EQ(table.header_line, 2);
  EXPECT_THAT(table.lines, ElementsAre(4, 6));
  EXPECT_THAT(table.other_columns, ElementsAre("note"));
}

TEST(LogTableTest, ReadsTheStateOnlyIfAsked) {
  constexpr char kLog[] = "time,sensor.x,qpos.0,act.on\n0,1,2,yes\n1,1\n";
  EXPECT_THAT(ParseLog(kLog).other_columns, ElementsAre("qpos.0", "act.on"));
  EXPECT_THAT(ParseLog(kLog, /*with_state=*/true).columns.at(1).values,
              ElementsAre(2, IsNan()));
  EXPECT_THAT(ParseLog(kLog).unread_start,
              ElementsAre(::testing::Pair("qpos.0", 2)));
  EXPECT_EQ(ParseLog("time,qpos.0\n0,1\n").columns.at(0).name, "qpos.0");
}

TEST(LogTableTest, AQuotedNameMayHoldQuotesAndSeparators) {
  EXPECT_EQ(ParseLog("time,\"sensor.5\"\", x\"\n0,1\n").columns.at(0).name,
            "sensor.5\", x");
}

TEST(LogTableTest, ReadsAsManyColumnsAsTheLimit) {
  const std::string empty_cells(kMaxLogColumns - 1, ',');
  const LogTable table =
      ParseLog("time,sensor.x" + empty_cells.substr(1) + "\n0,1");
  EXPECT_THAT(table.columns.at(0).values, ElementsAre(1));
  EXPECT_THROW(ParseLog("time,sensor.x" + empty_cells + "\n0,1"), Error);
}

TEST(LogTableTest, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {" \n", "the file is empty"},
      {"PK\x03\x04\x14\0\x06\0"s, "a workbook, an archive"},
      {"\x1f\x8b\x08\0\0\0"s, "save the log as CSV"},
      {"\x93NUMPY\x01\0v\0"s, "a NumPy array"},
      {"0,1\n", "line 1: no header"},
      {"\nt,sensor.x\n", "line 2: the header has no time"},
      {"time,x\n", "line 1: the header has no ctrl.NAME or sensor.NAME"},
      {"time (ms),sensor.x\n", "line 1: the time must be in seconds"},
      {"time,sensor.x,Sensor.x\n", "line 1: two columns are named 'sensor.x'"},
      {"time,sensor.x\n", "line 1: no rows"},
      {"time,sensor.x\n(ms),m\n", "line 2: the time must be in seconds"},
      {Changed({{"1234.5", "1234,5,3"}}), "line 3: the row has 4 cells"},
      {Changed({{",7\n", ""}}), "line 4: the row has 2 of"},
      {"# time,sensor.x\n0 1\n", "another separator"},
      {"time,sensor.x\n0,1\n#End\n", "must begin with '# '"},
      {Changed({{"7", "\"7"}}), "line 4: a quote is never closed"},
      {Changed({{"7", "\"7\"1"}}), "or text follows its end"},
      {"time sensor.x sensor.y\n0 1 \n", "line 2: the row has 2 of"},
      {Changed({{"7", "7 m"}}), "line 4: in 'sensor.höhe', '7 m' is not a"},
      {Changed({{"7", "1 2"}}), "'1 2' is not a number"},
      {Changed({{"7", "inf"}}), "'inf' is not a number"},
      {Changed({{"7", "0x10"}}), "'0x10' is not a number"},
      {Changed({{"7", "\x1b[2J"}}), "'?[2J' is not a number"},
      {Changed({{"7", "1e999"}}), "'1e999' is too large"},
      {Changed({{"7", "-1e300"}}), "'-1e300' is too large"},
      {Changed({{"7", "7\0"s}}), "line 4: a zero byte"},
      {Changed({{"0.5", ""}}), "line 3: in 'time', a gap"},
      {Changed({{"0.5", "#REF!"}}), "line 3: in 'time', '#REF!' is not"},
      {Changed({{"0.5", "1"}}), "1 does not come after 1 on line 3"},
      {Wide("\xff\xfe", 2, false) + "x", "line 5: the row has 1 of"},
      {Changed({{"7", "7.5"}}, German()), "different decimal marks"},
      {Changed({{"7", "7.500"}}, German()), "'7.500' is ambiguous"},
      {Changed({{"7", "7.123.456"}}, German()), "'7.123.456' is ambiguous"},
      {Changed({{"7", "\"7,500\""}}), "'7,500' is ambiguous"},
      {"time;sensor.x\n0;1,234\n", "line 2: in 'sensor.x', '1,234' is ambig"},
      {"time\tsensor.x\n0\t1.234\n", "'1.234' is ambiguous"},
      {"time,sensor.x" + std::string(kMaxLogColumns, ','), "16384 columns"},
  };
  for (const auto& [bytes, message] : cases) {
    EXPECT_THAT([&] { ParseLog(bytes); },
                ThrowsMessage<Error>(HasSubstr(message)));
  }
}

TEST(LogTableTest, DamagedBytesGiveATableOrAnError) {
  std::mt19937 random(1);
  for (const std::string& original : kSameAsClean) {
    for (int trial = 0; trial < 200; ++trial) {
      std::string bytes = original;
      bytes[random() % bytes.size()] = original[random() % bytes.size()];
      bytes[random() % bytes.size()] = static_cast<char>(random());
      bytes.erase(random() % bytes.size(), random() % 8);
      LLVMFuzzerTestOneInput(reinterpret_cast<std::uint8_t*>(bytes.data()),
                             bytes.size());
    }
  }
}

using LogFileTest = ProgramTest;

TEST_F(LogFileTest, RefusesWhatIsNotASmallEnoughFile) {
  Write("huge.csv", kClean);
  std::filesystem::resize_file(folder() / "huge.csv", kMaxLogBytes + 1);
  const std::pair<const char*, const char*> cases[] = {
      {"huge.csv", "huge.csv: the file is larger than the limit of 64 MiB"},
      {"absent.csv", "absent.csv: No such file"},
      {".", "it is a folder"}};
  for (const auto& [name, message] : cases) {
    EXPECT_THAT([&] { ReadLog(folder() / name); },
                ThrowsMessage<Error>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace mjgrad::tools
