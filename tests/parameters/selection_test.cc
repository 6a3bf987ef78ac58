// Names, coordinates, and the models that they give.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/spec_index.h"
#include "tests/parameters/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

constexpr const char* kRobot = R"(<mujoco><size memory="100K"/><worldbody>
  <geom name="floor" type="plane" size="0 0 1" friction="0.7"/>
  <body name="left/arm" pos="0 0 1" quat="1 0 0 0">
    <joint name="elbow" axis="0 1 0" damping="0.25"/>
    <inertial pos="0.1 0 0" mass="2" diaginertia="0.04 0.03 0.02"/>
    <geom type="capsule" fromto="0 0 0 0 0 -0.4" size="0.05"/></body>
  <body name="crate" pos="1 0 1"><freejoint name="root"/>
    <geom name="crate" type="box" size="0.11 0.12 0.13"/></body></worldbody>
  <actuator><position name="servo" joint="elbow" kp="30" dampratio="1"/>
  </actuator></mujoco>)";

std::string With(const std::string& sections) {
  return absl::StrReplaceAll(kRobot, {{"</mujoco>", sections + "</mujoco>"}});
}

Vector Copy(std::span<const double> values) {
  return {values.begin(), values.end()};
}

TEST(SelectionTest, ListsLabelsAndStartingValues) {
  const Parameters parameters = Select(
      kRobot, {" body/left/arm/mass ", "body/left/arm/com.z=0.5",
               "joint/*/armature = 0.1", "geom/#1/size", "body/left/arm/quat"});
  EXPECT_THAT(
      Names(parameters.labels().begin(), parameters.labels().end()),
      ElementsAre("body/left/arm/mass", "body/left/arm/com.z",
                  "joint/elbow/armature", "geom/#1/size.0", "geom/#1/size.1",
                  "body/left/arm/quat.w", "body/left/arm/quat.x",
                  "body/left/arm/quat.y", "body/left/arm/quat.z"));
  EXPECT_THAT(Copy(parameters.values()),
              ElementsAre(2, 0.5, 0.1, 0.05, 0.2, 1, 0, 0, 0));
  EXPECT_EQ(Copy(parameters.coordinates()), Vector(8));
  EXPECT_EQ(parameters.list()[4].first_coordinate, 5);
  EXPECT_EQ(parameters.model()->body_ipos[5], 0.5);
}

TEST(SelectionTest, BadNamesSayWhatIsValid) {
  const auto error = [](const std::string& name) {
    return SelectError(kRobot, {name});
  };
  for (const char* name :
       {"", "mass", "link/crate/mass", "body/mass", "//", "option/x/gravity"}) {
    EXPECT_THAT(error(name), HasSubstr("body/NAME/mass|com|inertia")) << name;
  }
  EXPECT_THAT(error("body/crat/mass"), HasSubstr("world, left/arm, crate"));
  EXPECT_THAT(error("body/#9/mass"), HasSubstr("no body '#9'"));
  EXPECT_THAT(error("body/crate/weight"), HasSubstr("are mass, com, inertia"));
  EXPECT_THAT(error("body/crate/pos"), HasSubstr("starting state"));
  EXPECT_THAT(error("body/world/mass"), HasSubstr("no mass"));
  EXPECT_THAT(error("geom/floor/size"), HasSubstr("solid primitive"));
  EXPECT_THAT(error("actuator/servo/gain"), HasSubstr("are gear, kp, kv"));
  EXPECT_THAT(error("geom/crate/restitution"), HasSubstr("mjgrad.impact"));
  EXPECT_THAT(error("actuator/*/gain"), HasSubstr("no element"));
  EXPECT_THAT(error("body/crate/com.w"), HasSubstr("x, y, z"));
  EXPECT_THAT(error("body/crate/inertia.xx"), HasSubstr("whole"));
  EXPECT_THAT(SelectError(kRobot, {"body/*/mass", "body/crate/inertial"}),
              HasSubstr("body/crate/mass is repeated"));
}

TEST(SelectionTest, StartingValuesMustBePhysical) {
  EXPECT_THAT(SelectError(kRobot, {"joint/elbow/armature"}),
              HasSubstr("joint/elbow/armature=VALUE"));
  for (const char* name :
       {"body/crate/mass=-1", "body/crate/mass=nan", "body/crate/mass=1 2",
        "body/crate/mass=", "body/crate/inertia=1 1 3 0 0 0",
        "geom/crate/quat=0 0 0 0", "geom/crate/solref=0.02 -1"}) {
    EXPECT_THAT(SelectError(kRobot, {name}), HasSubstr("starting value"))
        << name;
  }
}

TEST(SelectionTest, RefusesWhatTheCompilerChangesWithoutADerivative) {
  EXPECT_THAT(
      SelectError(With("<compiler alignfree='true'/>"),
                  {"body/left/arm/mass", "body/crate/com"}),
      AllOf(HasSubstr("'body/crate/com'"), HasSubstr("aligned free joint")));
  EXPECT_THAT(
      SelectError(With("<compiler boundmass='3'/>"), {"body/left/arm/mass"}),
      HasSubstr("boundmass"));
  const std::string muscle = absl::StrReplaceAll(
      With("<actuator><muscle name='biceps' joint='elbow'/></actuator>"),
      {{"damping=", "range='-30 30' damping="}});
  EXPECT_THAT(SelectError(muscle, {"actuator/biceps/gear"}),
              HasSubstr("give each muscle its lengthrange"));
}

TEST(CoordinatesTest, GiveTheModelOfTheEditedText) {
  Parameters parameters = Select(
      kRobot, {"body/left/arm/mass", "geom/crate/size.1", "joint/elbow/damping",
               "actuator/servo/kp", "geom/floor/friction", "geom/#1/size.1"});
  const mjModel* m = parameters.model();
  Require(parameters.SetCoordinates(Vector(6, std::log(2))));
  EXPECT_EQ(parameters.model(), m);
  const Scene edited = Scene::FromXml(
      absl::StrReplaceAll(kRobot, {{"mass=\"2\"", "mass='4'"},
                                   {"0.04 0.03 0.02", "0.08 0.06 0.04"},
                                   {"0.11 0.12", "0.11 0.24"},
                                   {"0.25", "0.5"},
                                   {"kp=\"30\"", "kp='60'"},
                                   {"0.7", "1.4"},
                                   {"0 0 0 0 0 -0.4", "0 0 0.2 0 0 -0.6"}}));
  ExpectSameModel(m, edited.m());
}

TEST(CoordinatesTest, KeepTextures) {
  const std::string xml = With(R"(<asset><texture type="skybox" width="4"
    builtin="gradient" rgb1="1 0 0" rgb2="0 0 1" vflip="true"/></asset>)");
  Parameters parameters = Select(xml, {"body/crate/mass"});
  Require(parameters.SetCoordinates(Vector{1}));
  const auto pixels = [](const mjModel* m) {
    return std::vector(m->tex_data, m->tex_data + m->ntexdata);
  };
  EXPECT_EQ(pixels(parameters.model()), pixels(Scene::FromXml(xml).m()));
}

TEST(CoordinatesTest, MassLeavesAChosenInertiaAlone) {
  Parameters parameters =
      Select(kRobot, {"body/left/arm/mass", "body/left/arm/inertia"});
  Require(parameters.SetCoordinates(Vector{1, 0, 0, 0, 0, 0, 0}));
  EXPECT_DOUBLE_EQ(parameters.model()->body_mass[1], 2 * std::exp(1));
  EXPECT_NEAR(parameters.model()->body_inertia[3], 0.04, 1e-15);
}

TEST(CoordinatesTest, AreAlwaysPhysicalAndKeepDataValid) {
  Parameters parameters =
      Select(kRobot, {"body/*/inertial", "body/left/arm/quat",
                      "geom/crate/solimp", "geom/crate/size"});
  const mjModel* m = parameters.model();
  const mjtSize entries = m->nC;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-3, 3);
  Vector coordinates(parameters.size());
  for (int trial = 0; trial < 100; ++trial) {
    for (double& x : coordinates) x = uniform(random);
    Require(parameters.SetCoordinates(coordinates));
    EXPECT_EQ(m->nC, entries);
    for (int body = 1; body < 3; ++body) {
      const double* moments = m->body_inertia + 3 * body;
      EXPECT_GT(m->body_mass[body], 0);
      for (int k = 0; k < 3; ++k)
        EXPECT_LT(moments[k], moments[(k + 1) % 3] + moments[(k + 2) % 3]);
    }
    EXPECT_NEAR(mju_norm(&parameters.values()[20], 4), 1, 1e-14);
    EXPECT_LT(m->geom_solimp[2 * mjNIMP + 1], 1);
    EXPECT_GT(m->geom_solimp[2 * mjNIMP + 4], 1);
  }
}

TEST(CoordinatesTest, JacobianOfTheValues) {
  Parameters parameters =
      Select(kRobot, {"body/left/arm/mass", "body/left/arm/quat"});
  Require(parameters.SetCoordinates(Vector{0.5, 0, 0, 0}));
  Vector expected(5 * 4);
  expected[0] = 2 * std::exp(0.5);
  for (int k = 0; k < 3; ++k) expected[4 * (2 + k) + 1 + k] = 0.5;
  EXPECT_THAT(Copy(parameters.values_by_coordinates()),
              Pointwise(DoubleNear(1e-9), expected));
}

TEST(CoordinatesTest, FailuresChangeNothing) {
  Parameters parameters = Select(kRobot, {"body/crate/mass"});
  const double mass = parameters.values()[0];
  for (const Vector& bad : {Vector{1000}, Vector{-60}, Vector{1, 2},
                            Vector{std::numeric_limits<double>::quiet_NaN()}}) {
    EXPECT_FALSE(parameters.SetCoordinates(bad).ok());
  }
  EXPECT_FALSE(parameters.Select(nullptr, {}).ok());
  EXPECT_EQ(parameters.values()[0], mass);
  EXPECT_EQ(parameters.model()->body_mass[2], mass);
  Require(parameters.SetCoordinates(Vector{1}));
  EXPECT_DOUBLE_EQ(parameters.model()->body_mass[2], mass * std::exp(1));
  EXPECT_FALSE(Parameters().SetCoordinates({}).ok());
}

TEST(WriteToTest, SavesAModelThatLoadsTheSame) {
  for (const std::string compiler : {"", "inertiafromgeom='true'",
                                     "settotalmass='7'", "fusestatic='true'"}) {
    SCOPED_TRACE(compiler);
    const std::string xml =
        absl::StrReplaceAll(With("<compiler " + compiler + R"(/><extension>
          <plugin plugin="mjgrad.impact"><instance name="impacts"/></plugin>
          </extension><worldbody><plugin instance="impacts"/></worldbody>)"),
                            {{"size=\"0.05\"/>", R"(size="0.05"/>
          <body pos="0.2 0 0"><geom size="0.03"/></body>)"}});
    Parameters parameters =
        Select(xml, {"body/left/arm/inertial", "body/crate/com", "geom/#1/size",
                     "body/left/arm/quat", "actuator/servo/kp",
                     "impact/restitution=0.5", "geom/crate/restitution=0.3"});
    Require(parameters.SetCoordinates(Vector(parameters.size(), 0.3)));
    const parameters::SpecPtr spec = Parse(xml);
    Require(parameters.WriteTo(spec.get()));
    std::string text(20000, 0);
    std::array<char, 500> error{};
    ASSERT_EQ(mj_saveXMLString(spec.get(), text.data(), text.size(),
                               error.data(), error.size()),
              0)
        << error.data();
    text.resize(text.find('\0'));
    const Scene saved = Scene::FromXml(text);
    ExpectSameModel(saved.m(), parameters.model(), 1e-4);  // Six digits.
    EXPECT_STREQ(mj_getPluginConfig(saved.m(), 0, "restitution"),
                 mj_getPluginConfig(parameters.model(), 0, "restitution"));
  }
}

TEST(WriteToTest, LeavesAnotherSpecAlone) {
  const Parameters parameters = Select(kRobot, {"body/left/arm/mass=5"});
  const parameters::SpecPtr other =
      Parse(absl::StrReplaceAll(kRobot, {{"0.25", "0.5"}}));
  EXPECT_THAT(parameters.WriteTo(other.get()).message(),
              HasSubstr("not the one"));
  EXPECT_EQ(mjs_findBody(other.get(), "left/arm")->mass, 2);
  EXPECT_FALSE(parameters.WriteTo(Parse("<mujoco/>").get()).ok());
  EXPECT_FALSE(parameters.WriteTo(nullptr).ok());
}

}  // namespace
}  // namespace mjgrad::testing
