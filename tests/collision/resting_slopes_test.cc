// Objects that rest on, lie along or are gripped by others: a rollout's slopes
// against differences of whole mj_step rollouts.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kRestingSteps = 120;

constexpr const char* kCan = R"(type="cylinder" size=".033 .06")";
constexpr const char* kDrum = R"(type="mesh" mesh="drum")";
constexpr const char* kFloor = R"(<geom type="plane" size="1 1 1"/>)";
constexpr const char* kTable =
    R"(<geom type="box" size=".3 .3 .03" pos="0 0 -.03"/>)";
constexpr const char* kRoundTable =
    R"(<geom type="cylinder" size=".3 .03" pos="0 0 -.03"/>)";

std::string Loose(const char* geom, const char* position,
                  const char* euler = "0 0 0") {
  return absl::StrFormat(
      R"(<body pos="%s" euler="%s"><freejoint/><geom %s/></body>)", position,
      euler, geom);
}

// Two tapered mesh pads, which springs press on `geom` of half-width 33 mm.
std::string Gripped(const char* geom) {
  std::string bodies;
  for (const int side : {-1, 1}) {
    absl::StrAppendFormat(&bodies, R"(<body pos="%g 0 0">
        <joint type="slide" axis="%d 0 0" stiffness="200" springref="-.1" damping="20"/>
        <geom type="mesh" mesh="pad" mass=".1"/></body>)",
                          0.0379 * side, side);
  }
  return bodies + Loose(geom, "0 .002 .001");
}

// The slope of one of the last body's coordinates, by one of its starting ones.
struct RestingCase {
  std::string name;
  std::string bodies;
  int output;  // 0 to 2 for its position, 3 to 5 for its orientation.
  int input;   // The same, or 6 to 11 for their rates.
  double nudge;
};

Scene Settled(const std::string& bodies) {
  std::string drum;
  for (int i = 0; i < 48; ++i) {
    const double angle = std::numbers::pi * i / 12;
    absl::StrAppendFormat(&drum, "%.9g %.9g %g ", 0.033 * std::cos(angle),
                          0.033 * std::sin(angle), i < 24 ? -0.06 : 0.06);
  }
  Scene scene = Scene::FromXml(absl::StrFormat(
      R"(<mujoco><size memory="1M"/><option integrator="implicitfast"/><asset>
      <mesh name="drum" vertex="%s"/>
      <mesh name="pad" scale=".005 .015 .025" vertex="1 1 1  1 .7 -1  1 -1 1
          1 -.7 -1  -1 1 1  -1 .7 -1  -1 -1 1  -1 -.7 -1"/>
      </asset><worldbody>%s</worldbody></mujoco>)",
      drum, bodies));
  scene.Step(250);
  return scene;
}

double StockSlope(const Scene& start, const RestingCase& test) {
  const mjModel* m = start.m();
  const int first = static_cast<int>(m->nv) - 6;
  const auto after = [&](double nudge) {
    Scene scene = start.Copy();
    std::vector<double> direction(m->nv);
    direction[first + test.input % 6] = nudge;
    if (test.input < 6) {
      mj_integratePos(m, scene.d()->qpos, direction.data(), 1);
    } else {
      mju_addTo(scene.d()->qvel, direction.data(), m->nv);
    }
    scene.Step(kRestingSteps);
    return scene;
  };
  std::vector<double> slope(m->nv);
  mj_differentiatePos(m, slope.data(), 2 * test.nudge,
                      after(-test.nudge).d()->qpos,
                      after(test.nudge).d()->qpos);
  return slope[first + test.output];
}

double RolloutSlope(const Scene& scene, const RestingCase& test, bool smooth,
                    Workspace& workspace) {
  const mjModel* m = scene.m();
  const int first = static_cast<int>(m->nv) - 6;
  RolloutProblem problem{.steps = kRestingSteps};
  problem.options.smooth = smooth;
  problem.final_loss = [&](const RolloutPoint&, const PointGradient& by) {
    by.state[first + test.output] = 1;
    return 0.0;
  };
  std::vector<double> by_start(2 * m->nv);
  RolloutResult result{.by_start = by_start};
  EXPECT_TRUE(Rollout(m, scene.d(), problem, result, workspace).ok());
  EXPECT_TRUE(workspace.report().analytic()) << workspace.report().ToString();
  return by_start[first + test.input % 6 + test.input / 6 * m->nv];
}

class RestingSlope : public ::testing::TestWithParam<RestingCase> {};

TEST_P(RestingSlope, IsWithinATenthOfStockRollouts) {
  const Scene scene = Settled(GetParam().bodies);
  ASSERT_GT(scene.d()->ncon, 0);
  const double stock = StockSlope(scene, GetParam());
  Workspace workspace;
  EXPECT_NEAR(RolloutSlope(scene, GetParam(), /*smooth=*/false, workspace),
              stock, 0.1 * std::abs(stock));
  EXPECT_TRUE(workspace.report().Has(Note::Kind::kTrueGeometry));
}

std::vector<RestingCase> RestingCases() {
  const std::string can = Loose(kCan, ".05 .03 .0599");
  const std::string drum = Loose(kDrum, ".05 .03 .0599");
  const std::string lying = Loose(kCan, ".05 .03 .0329", "90 0 0");
  const std::string rail =
      R"(<geom type="box" size=".3 .02 .03" pos="0 .02 -.03"/>)";
  return {
      {"CanOnATable", kTable + can, 0, 6, 0.01},
      {"CanRightsItself", kTable + can, 0, 10, 0.2},
      {"StackedCans", kTable + can + Loose(kCan, ".05 .03 .1798"), 0, 6, 0.01},
      {"CanOnAMesh", kTable + drum + Loose(kCan, ".052 .03 .1798"), 1, 7, 0.01},
      {"MeshOnACylinder", kRoundTable + drum, 0, 6, 0.01},
      {"CanRolls", kTable + lying, 0, 6, 0.01},
      {"LyingCanKeepsATilt", kTable + lying, 3, 9, 0.1},
      {"CanOverhangsARail", rail + lying, 1, 1, 3e-4},
      // A smaller nudge would rock it on one of EPA's facets.
      {"EllipsoidRocks",
       kTable + Loose(R"(type="ellipsoid" size=".05 .04 .02")", "0 0 .0199"), 4,
       10, 1},
      {"GrippedCan", Gripped(kCan), 2, 8, 0.01},
      {"GrippedCapsule", Gripped(R"(type="capsule" size=".033 .04")"), 1, 7,
       0.01},
  };
}

INSTANTIATE_TEST_SUITE_P(Collision, RestingSlope,
                         ::testing::ValuesIn(RestingCases()),
                         [](const ::testing::TestParamInfo<RestingCase>& test) {
                           return test.param.name;
                         });

TEST(RockingFace, IsNotedAndHeldFlatBySmoothing) {
  // The second body has two faces on the floor, which must be held together.
  for (
      const std::string& body :
      {Loose(kDrum, "0 0 .0599"),
       absl::StrFormat(
           R"(<body pos="0 0 .0599"><freejoint/><geom %s/><geom %s pos=".01 0 0"/></body>)",
           kDrum, kDrum)}) {
    const RestingCase test = {"", kFloor + body, 1, 7, 0.03};
    const Scene scene = Settled(test.bodies);
    const double stock = StockSlope(scene, test);
    Workspace workspace;
    EXPECT_GT(std::abs(RolloutSlope(scene, test, /*smooth=*/false, workspace) -
                       stock),
              stock);
    EXPECT_THAT(workspace.report().ToString(), HasSubstr("rock on too few"));
    EXPECT_NEAR(RolloutSlope(scene, test, /*smooth=*/true, workspace), stock,
                0.1 * stock);
    EXPECT_THAT(workspace.report().ToString(), HasSubstr("held flat"));
  }
}

TEST(RockingFace, AMeshThatRollsOverItsFacesIsNotHeld) {
  const RestingCase test = {"", kFloor + Loose(kDrum, "0 0 .033", "90 0 7.5"),
                            0, 6, 0};
  const Scene scene = Settled(test.bodies);
  Workspace workspace;
  RolloutSlope(scene, test, /*smooth=*/true, workspace);
  ASSERT_THAT(workspace.report().ToString(), HasSubstr("held flat"));
  scene.d()->qvel[0] = 1;
  scene.d()->qvel[5] = -1 / 0.033;
  RolloutSlope(scene, test, /*smooth=*/true, workspace);
  EXPECT_THAT(workspace.report().ToString(), Not(HasSubstr("held flat")));
}

}  // namespace
}  // namespace mjgrad::testing
