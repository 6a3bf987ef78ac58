#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <limits>
#include <string>
#include <utility>

#include "tests/tools/program_fixture.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

using ::testing::HasSubstr;
using ::testing::Not;
using FileTest = ProgramTest;
using ConfigureTest = ProgramTest;

TEST(SvgTest, TextStaysText) {
  Svg svg(10, 10);
  svg.Text({}, "<a>&\"∂\x01\xe9");
  EXPECT_THAT(svg.ToString(),
              HasSubstr(">&#60;a&#62;&#38;&#34;∂\ufffd\ufffd</text>"));
}

TEST(ChartTest, SkipsPointsThatHaveNoPlace) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Series series = {"", {{1, 1e-3}, {1, 0}, {nan, 1}, {1, 100}}};
  const std::string svg = DrawChart(
      {.panels = {{.y = {.log = true}, .series = {series}}, {"empty"}}});
  EXPECT_THAT(svg, HasSubstr(">0.01</text>"));
  EXPECT_THAT(svg, Not(HasSubstr("nan")));
  EXPECT_THAT(svg, Not(HasSubstr("inf")));
}

TEST_F(FileTest, WritesThroughLinksAndKeepsOldFilesOnFailure) {
  Write("file", "old");
  fs::create_symlink("file", folder() / "link");
  Write("link", "new");
  EXPECT_THROW(Write("file/inside", "newer"), Error);
  EXPECT_EQ(ReadFile(folder() / "file"), "new");
  EXPECT_TRUE(fs::is_symlink(folder() / "link"));
}

// The mock is laid out like MuJoCo's binary release, with or without a CMake
// package beside it.
TEST_F(ConfigureTest, AcceptsOnlyMujoco312) {
  Write("CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(user NONE)\n"
        "include(\"" MJGRAD_SOURCE_DIR "/tools/cmake/find_mujoco.cmake\")\n");
  Write("mock/lib/libmujoco.so", "");
  Write("build/CMakeCache.txt", "CMAKE_MAKE_PROGRAM:FILEPATH=/bin/true\n");
  const std::pair<std::string, std::string> cases[] = {
      {"337", "needs MuJoCo 3.12, but found 3.3.7"},
      {"3013000", "needs MuJoCo 3.12, but found 3.13.0"},
      {"3012001", ""}};
  for (const bool package : {false, true}) {
    if (package) {
      Write("mock/lib/cmake/mujoco/mujocoConfig.cmake",
            "add_library(mujoco::mujoco INTERFACE IMPORTED)\n"
            "target_include_directories(mujoco::mujoco INTERFACE "
            "\"${CMAKE_CURRENT_LIST_DIR}/../../../include\")\n");
    }
    for (const auto& [number, refusal] : cases) {
      Write("mock/include/mujoco/mujoco.h",
            "#define mjVERSION_HEADER " + number + "\n");
      const Outcome run =
          Run({MJGRAD_CMAKE, "-B", "build", "-GUnix Makefiles",
               "-DCMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH=OFF",
               "-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF",
               "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
               "-DCMAKE_PREFIX_PATH=" + (folder() / "mock").string()});
      EXPECT_EQ(run.status == 0, refusal.empty()) << run.err;
      EXPECT_THAT(run.err, HasSubstr(refusal));
    }
  }
}

}  // namespace
}  // namespace mjgrad::tools
