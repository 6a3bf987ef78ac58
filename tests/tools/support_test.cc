#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <limits>
#include <string>
#include <utility>

#include "tests/tools/program_fixture.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/mujoco_runtime.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

using ::testing::HasSubstr;
using ::testing::Not;
using FileTest = ProgramTest;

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

TEST_F(FileTest, FindsThePartsOfAnArchiveAndOfAWheel) {
  const MujocoLayout archive =
      MujocoLayout::Of(folder() / "lib/libmujoco.so.3.12.0");
  EXPECT_FALSE(archive.wheel);
  EXPECT_EQ(archive.programs, folder() / "bin");
  EXPECT_EQ(archive.plugins, folder() / "bin/mujoco_plugin");

  const std::string package = "lib/python3.12/site-packages/mujoco/";
  Write(package + "viewer.py", "");
  const MujocoLayout wheel =
      MujocoLayout::Of(folder() / package / "libmujoco.so.3.12.0");
  EXPECT_TRUE(wheel.wheel);
  EXPECT_EQ(wheel.programs, folder() / "bin");
  EXPECT_EQ(wheel.plugins, folder() / package / "plugin");
}

// Configures a project of `lines`, which can find packages only under mock/.
class ConfigureTest : public ProgramTest {
 protected:
  Outcome Configure(const std::string& lines) const {
    fs::remove_all(folder() / "build");
    const std::string pinned = folder() / "pinned";
    Write("build/CMakeCache.txt",
          "CMAKE_MAKE_PROGRAM:FILEPATH=/bin/true\n"
          "CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH:BOOL=OFF\n"
          "CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH:BOOL=OFF\n"
          "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH:BOOL=OFF\n"
          "FETCHCONTENT_FULLY_DISCONNECTED:BOOL=ON\n"
          "CMAKE_PREFIX_PATH:PATH=" +
              (folder() / "mock").string() +
              "\nFETCHCONTENT_SOURCE_DIR_ABSEIL-CPP:PATH=" + pinned +
              "\nFETCHCONTENT_SOURCE_DIR_EIGEN3:PATH=" + pinned + "\n");
    Write("CMakeLists.txt",
          "cmake_minimum_required(VERSION 3.24)\nproject(user NONE)\n"
          "set(CMAKE_MODULE_PATH \"" MJGRAD_SOURCE_DIR "/tools/cmake\")\n" +
              lines);
    return Run({MJGRAD_CMAKE, "-B", "build", "-GUnix Makefiles"});
  }
};

TEST_F(ConfigureTest, FindsTheLibraryOfAWheel) {
  Write("mock/libmujoco.so.3.12.0", "");
  Write("mock/include/mujoco/mujoco.h", "#define mjVERSION_HEADER 3012000\n");
  EXPECT_THAT(Configure("include(find_mujoco)\nmessage(${MUJOCO_LIBRARY})").err,
              HasSubstr("mock/libmujoco.so.3.12.0"));
}

TEST_F(ConfigureTest, TakesTheHostsAbseilThenAPackageThenThePinnedOne) {
  const std::string target = "add_library(absl::statusor INTERFACE IMPORTED)\n";
  Write("pinned/CMakeLists.txt", target + "message(pinned)");
  EXPECT_EQ(Configure("include(dependencies)").err, "pinned\n");

  Write("mock/lib/cmake/absl/abslConfig.cmake", target + "message(installed)");
  for (const auto& [version, source] : {std::pair{"20220623", "pinned\n"},
                                        std::pair{"20230125", "installed\n"}}) {
    Write("mock/lib/cmake/absl/abslConfigVersion.cmake",
          std::string("set(PACKAGE_VERSION ") + version + ")");
    EXPECT_EQ(Configure("include(dependencies)").err, source);
  }

  const std::string host =
      target + R"(add_library(absl::config INTERFACE IMPORTED)
    target_include_directories(absl::config INTERFACE "${CMAKE_SOURCE_DIR}/host")
    include(dependencies))";
  Write("host/absl/base/config.h",
        "#define ABSL_LTS_RELEASE_VERSION 20230125\n");
  EXPECT_EQ(Configure(host).err, "");
  Write("host/absl/base/config.h",
        "#define ABSL_LTS_RELEASE_VERSION 20220623\n");
  EXPECT_THAT(Configure(host).err, HasSubstr("needs abseil 20230125 or newer"));
}

// The mock is laid out like MuJoCo's binary release, with or without a CMake
// package beside it.
TEST_F(ConfigureTest, RefusesAMujocoOlderThan311) {
  Write("mock/lib/libmujoco.so", "");
  const std::pair<std::string, std::string> cases[] = {
      {"337", "needs MuJoCo 3.12, but found 3.3.7"},
      {"3010000", "needs MuJoCo 3.12, but found 3.10.0"},
      {"3011000", ""},
      {"4001000", ""},
      {"3012000", ""}};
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
      const Outcome run = Configure("include(find_mujoco)");
      EXPECT_EQ(run.status == 0, refusal.empty()) << run.err;
      EXPECT_THAT(run.err, HasSubstr(refusal));
    }
  }
}

}  // namespace
}  // namespace mjgrad::tools
