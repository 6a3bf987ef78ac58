// Loading: the library twice, beside another release of MuJoCo, and in the
// compiler's own simulations.

#include <dlfcn.h>
#include <mujoco/mujoco.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/models.h"

namespace {

constexpr const char* kPretend = "MJGRAD_TEST_OTHER_MUJOCO";

}  // namespace

// Replaces MuJoCo's own. The switch is in the environment so that a new process
// sees it while the library loads.
int mj_version() {
  return mjVERSION_HEADER + (std::getenv(kPretend) != nullptr ? 1000 : 0);
}

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

// This program holds the first copy.
TEST(SecondCopy, RegistersNothingAndStepsAlike) {
  const int plugins = mjp_pluginCount();
  mj_loadPluginLibrary(MJGRAD_LIBRARY);
  mj_loadPluginLibrary(MJGRAD_LIBRARY);
  EXPECT_EQ(mjp_pluginCount(), plugins);

  void* library = dlopen(MJGRAD_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  const auto other_step = reinterpret_cast<decltype(&mjgrad_stepTOI)>(
      dlsym(library, "mjgrad_stepTOI"));
  ASSERT_NE(other_step, nullptr);
  ASSERT_NE(other_step, &mjgrad_stepTOI);
  const Scene ours = BusyScene(kImpactPluginXml);
  const Scene theirs = BusyScene(kImpactPluginXml);
  ours.Step();
  ASSERT_EQ(other_step(theirs.m(), theirs.d()), 0);
  EXPECT_GT(ours.d()->qvel[6], 0);
  EXPECT_EQ(theirs.d()->qvel[6], ours.d()->qvel[6]);
  dlclose(library);
}

// The compiler steps the model for these, on data that has no plugins yet.
TEST(Compiling, FindsTheSameMuscleRangesWithThePlugin) {
  for (const std::string threads : {"false", "true"}) {
    const std::string muscles = "<compiler usethread='" + threads + R"('/>
      <actuator><muscle joint="arm"/><muscle joint="arm" gear="2"/></actuator>)";
    const Scene stock = BusyScene(muscles);
    const Scene scene = BusyScene(muscles + kImpactPluginXml);
    EXPECT_GT(stock.m()->actuator_lengthrange[5], 3);
    for (int i = 2; i < 6; ++i) {
      EXPECT_NEAR(scene.m()->actuator_lengthrange[i],
                  stock.m()->actuator_lengthrange[i], 1e-9);
    }
  }
}

class PluginsFirst : public ::testing::Test {
 protected:
  void SetUp() override {
    Dl_info mujoco;
    ASSERT_NE(dladdr(reinterpret_cast<void*>(&mj_makeData), &mujoco), 0);
    library_ = std::filesystem::path(mujoco.dli_fname).parent_path() /
               "../bin/mujoco_plugin/libactuator.so";
    if (!std::filesystem::exists(library_)) GTEST_SKIP() << "no " << library_;
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // Starts a new process.
  }

  void TearDown() override { unsetenv("MJGRAD_PLUGINS_FIRST"); }

  // Steps a .mjb file from a program that had mujoco.pid in this slot.
  [[noreturn]] void StepPid(int slot) const {
    mju_user_error = [](const char* message) {
      std::fputs(message, stderr);
      std::_Exit(1);
    };
    mj_loadPluginLibrary(library_.c_str());
    const Scene source = Scene::FromXml(R"(<mujoco>
      <extension><plugin plugin="mujoco.pid"/></extension>
      <worldbody><body><joint name="j"/><geom size="1"/></body></worldbody>
      <actuator><plugin joint="j" plugin="mujoco.pid"><config key="kp" value="0.5"/></plugin>
      </actuator></mujoco>)");
    source.m()->plugin[0] = slot;
    std::string file(mj_sizeModel(source.m()), '\0');
    const int size = static_cast<int>(file.size());
    mj_saveModel(source.m(), nullptr, file.data(), size);
    const Scene scene(mj_loadModelBuffer(file.data(), size));
    scene.d()->ctrl[0] = 16;
    std::fprintf(stderr, "status %d, ", mjgrad_stepTOI(scene.m(), scene.d()));
    std::fprintf(stderr, "force %g", scene.d()->actuator_force[0]);
    std::_Exit(0);
  }

  std::string library_;
};

TEST_F(PluginsFirst, LetAModelThatAnotherProgramCompiledLoad) {
  setenv("MJGRAD_PLUGINS_FIRST", ("missing.so:" + library_).c_str(), 1);
  EXPECT_EXIT(StepPid(0), ::testing::ExitedWithCode(0),
              "MJGRAD_PLUGINS_FIRST: .*missing.so.*status 0, force 8");
}

// Its gain would pass for a restitution.
TEST_F(PluginsFirst, AreAskedForIfSuchAModelReachesOurSlots) {
  for (const int slot : {0, 1, 2}) {
    EXPECT_EXIT(StepPid(slot), ::testing::ExitedWithCode(1),
                "another plugin in slot.*MJGRAD_PLUGINS_FIRST");
  }
}

TEST(OtherMujoco, GetsAMessageAndNoPluginsAtLoading) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // Starts a new process.
  const absl::Cleanup cleanup = [] { unsetenv(kPretend); };
  setenv(kPretend, "1", 1);
  EXPECT_EXIT(std::_Exit(mjp_pluginCount()), ::testing::ExitedWithCode(0),
              "mjgrad was built for MuJoCo");
}

TEST(OtherMujoco, IsRefusedByEveryCall) {
  const Scene scene = BusyScene();
  const Warnings warnings;
  const absl::Cleanup cleanup = [] { unsetenv(kPretend); };
  setenv(kPretend, "1", 1);
  Workspace workspace;
  for (const EntryPoint& entry : EntryPoints()) {
    EXPECT_THAT(entry.Run(scene.m(), scene.d(), workspace).error,
                HasSubstr("was built for MuJoCo"))
        << entry.name;
  }
}

}  // namespace
}  // namespace mjgrad::testing
