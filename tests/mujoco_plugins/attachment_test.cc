// The impact plugin and its restitutions, in models that are put together from
// several mjSpecs.

#include <mujoco/mujoco.h>

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/parameters.h"
#include "mjgrad/plugins.h"
#include "tests/mujoco_plugins/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

Spec Room() {
  return Parse(R"(<mujoco><option gravity="0 0 0"/><worldbody>
    <geom type="plane" size="9 9 1" condim="1"/></worldbody></mujoco>)");
}

// A ball just above the floor. `inside` goes into its body, `after` follows it.
Spec BallAt(double x, const std::string& inside, const std::string& after) {
  return Parse(absl::StrFormat(R"(<mujoco><option gravity="0 0 0"/><worldbody>
    <body name="ball" pos="%g 0 0.105"><joint type="slide"/>
      <geom name="ball" size="0.1" condim="1"/>%s</body></worldbody>%s</mujoco>)",
                               x, inside, after));
}

Spec BallWithPlugin(double x, double restitution) {
  return BallAt(x, "<plugin instance='i'/>",
                absl::StrFormat(R"(<extension><plugin plugin="mjgrad.impact">
    <instance name="i"><config key="restitution" value="%g"/></instance>
    </plugin></extension><sensor><plugin instance="i" objtype="body" objname="ball"/></sensor>)",
                                restitution));
}

Spec BallWithTuple(double x, double restitution) {
  return BallAt(x, "",
                absl::StrFormat(R"(<custom><tuple name="mjgrad.restitution">
    <element objtype="geom" objname="ball" prm="%g"/></tuple></custom>)",
                                restitution));
}

void Attach(const Spec& parent, const Spec& child, const char* prefix,
            const char* suffix = "") {
  mjs_setDeepCopy(parent.get(), 1);
  mjsFrame* frame = mjs_addFrame(mjs_findBody(parent.get(), "world"), nullptr);
  ASSERT_NE(mjs_attach(frame->element, child->element, prefix, suffix), nullptr)
      << mjs_getError(parent.get());
}

// Throws each ball at the floor at 1 m/s, and returns its speed afterwards.
std::vector<double> Rebounds(const Scene& scene) {
  mju_fill(scene.d()->qvel, -1, scene.m()->nv);
  scene.Step(10);
  return {scene.d()->qvel, scene.d()->qvel + scene.m()->nv};
}

auto Are(const std::vector<double>& speeds) {
  return ::testing::Pointwise(::testing::DoubleNear(1e-9), speeds);
}

TEST(AttachedModel, KeepsItsRestitutionsUnderAnyPrefixOrSuffix) {
  const Spec room = Room();
  ASSERT_TRUE(AttachImpactPlugin(room.get()).ok());
  Attach(room, BallWithTuple(0, 0.7), "left/");
  Attach(room, BallWithTuple(1, 0.4), "", "_2");
  EXPECT_THAT(Rebounds(Scene(mj_compile(room.get(), nullptr))),
              Are({0.7, 0.4}));

  Parameters parameters;
  const std::array<std::string, 1> names = {"geom/left/ball/restitution"};
  ASSERT_EQ(parameters.Select(room.get(), names).message(), "");
  EXPECT_DOUBLE_EQ(parameters.values()[0], 0.7);
  ASSERT_TRUE(parameters.SetCoordinates(std::array{0.3}).ok());
  ASSERT_EQ(parameters.WriteTo(room.get()).message(), "");
  ASSERT_GT(parameters.values()[0], 0.71);
  EXPECT_THAT(Rebounds(Scene(mj_compile(room.get(), nullptr))),
              Are({parameters.values()[0], 0.4}));
}

TEST(AttachedModel, KeepsAPluginThatItsBodyHosts) {
  const Spec room = Room();
  Attach(room, BallWithPlugin(0, 0.7), "a/");
  Attach(room, BallWithPlugin(1, 0.7), "b/");
  const Scene scene(mj_compile(room.get(), nullptr));
  EXPECT_THAT(Rebounds(scene), Are({0.7, 0.7}));
  EXPECT_NEAR(scene.d()->sensordata[1], 0, 1e-12);  // Each senses its own ball.
  EXPECT_NEAR(scene.d()->sensordata[11], 1, 1e-12);

  Attach(room, BallWithPlugin(2, 0.5), "c/");
  LoadError([&] { EXPECT_EQ(mj_compile(room.get(), nullptr), nullptr); });
  EXPECT_THAT(mjs_getError(room.get()), HasSubstr("attributes differ"));
}

TEST(AttachedModel, KeepsThePluginFromAttachImpactPlugin) {
  const Spec ball = BallAt(0, "", "");
  ASSERT_TRUE(AttachImpactPlugin(ball.get(), {.restitution = 0.7}).ok());
  const Spec room = Room();
  Attach(room, ball, "a/");
  const Scene scene(mj_compile(room.get(), nullptr));
  EXPECT_EQ(scene.m()->nbody, 2);
  EXPECT_THAT(Rebounds(scene), Are({0.7}));
}

}  // namespace
}  // namespace mjgrad::testing
