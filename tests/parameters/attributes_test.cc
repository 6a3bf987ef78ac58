// The parameters of drives, tendons, sites, meshes and sensors, against
// differences by recompiling.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "mjgrad/parameters.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/mesh_solid.h"
#include "plugin/parameters/spec_index.h"
#include "tests/parameters/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

std::string Linkage(const std::string& sections, const std::string& key = "") {
  return R"(<mujoco><size memory="200K"/><worldbody>
    <site name="hook" pos="0.1 0.2 0.4" euler="10 0 30"/>
    <body name="upper"><joint name="hip" axis="0 1 0.1" ref="10" springref="25"
        stiffness="2" armature="0.01" actuatorfrcrange="-50 50"/>
      <geom type="capsule" fromto="0 0 0 0.3 0.05 0" size="0.04"/>
      <site name="root"/><site name="guide" pos="0.1 0 0.1"/>
      <body name="lower" pos="0.3 0.05 0">
        <joint name="knee" axis="0.3 0 1" armature="0.02" damping="0.1"/>
        <joint name="slide" type="slide" ref="0.02" springref="-0.1" stiffness="40"/>
        <geom type="box" size="0.1 0.03 0.05" pos="0.1 0 0"/>
        <frame euler="0 20 0"><site name="imu" pos="0.2 0.01 0" euler="5 0 40"/></frame>
        <site name="rod" type="capsule" size="0.01" fromto="0 0 0 0.1 0.1 0"/>
    </body></body></worldbody>
    <sensor><accelerometer name="imu" site="imu"/><torque site="rod"/></sensor>
    <keyframe><key qpos="0.3 0.4 0.01" qvel="2 -3 0.5" )" +
         key + "/></keyframe>" + sections + "</mujoco>";
}

class DriveTest : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string Driven(const std::string& actuators,
                            const std::string& key) {
    return Linkage("<option integrator='" + GetParam() + "'/><actuator>" +
                       actuators + "</actuator>",
                   key);
  }
};

TEST_P(DriveTest, TimeConstants) {
  ExpectExact(Driven(R"(<position joint="hip" kp="9" timeconst="0.03"/>
    <general joint="knee" dyntype="filter" dynprm="0.02" actearly="true"/>
    <muscle joint="slide" lengthrange="-1 1" force="30" tausmooth="2"/>)",
                     "ctrl='1 2 0.7' act='0.1 0.2 0.3'"),
              {"actuator/*/timeconst"}, 6);
}

TEST_P(DriveTest, ForceLimits) {
  ExpectExact(
      absl::StrReplaceAll(
          Driven(
              R"(<position name="a" joint="knee" kp="9" kv="1" forcerange="-1 2"/>
            <motor name="b" joint="slide" forcerange="-3 1"/><motor joint="hip"/>
            <motor tendon="t"/></actuator><tendon><fixed name="t" actuatorfrcrange="-1 2">
            <joint joint="knee" coef="1"/></fixed></tendon><actuator>)",
              "ctrl='2 -9 60 5'"),
          {{"<fixed ", "<fixed actuatorfrclimited='true' "}}),
      {"actuator/a/forcerange.1", "actuator/b/forcerange.0",
       "joint/hip/actuatorfrcrange.1", "tendon/t/actuatorfrcrange.1"},
      6);
}

TEST_P(DriveTest, DcMotors) {
  ExpectExact(
      Driven(R"(<dcmotor name="full" joint="hip" motorconst="0.5" resistance="2"
        inductance="0.01" cogging="0.2 6 0.3" thermal="2 0.05 0 0.004 20 25"
        lugre="100 1 0.3 0.5 2"/>)",
             "ctrl='6' act='10 0.001 1'"),
      {"actuator/*/resistance", "actuator/*/motorconst",
       "actuator/*/inductance", "actuator/full/cogging", "actuator/*/thermal",
       "actuator/*/lugre"},
      8, /*offset=*/0.1, /*eps=*/1e-3);
  ExpectExact(Driven("<dcmotor joint='knee' motorconst='0.3' resistance='1'/>",
                     "ctrl='3'"),
              {"actuator/*/resistance", "actuator/*/motorconst"}, 6);
}

// The control at the start is a step from the history's zeros.
TEST_P(DriveTest, Delays) {
  const std::string xml = Driven(
      R"(<motor joint="hip" delay="0.0053" nsample="6" interp="linear"/>
      <motor joint="knee" delay="0.0031" nsample="6" interp="cubic"/></actuator><sensor>
      <jointpos joint="hip" delay="0.0047" nsample="6" interp="linear"/>
      <jointvel joint="knee" delay="0.0052" interval="0.003" nsample="6" interp="cubic"/>
      </sensor><actuator>)",
      "ctrl='2 1'");
  ExpectExact(xml, {"actuator/*/delay", "sensor/*/delay", "body/lower/mass"});
}

INSTANTIATE_TEST_SUITE_P(All, DriveTest,
                         ::testing::Values("Euler", "implicitfast", "RK4"));

constexpr const char* kCords = R"(<option integrator="implicitfast"/><tendon>
  <spatial name="cord" stiffness="30" damping="2" frictionloss="90">
    <site site="hook"/><site site="root"/><site site="guide"/><site site="imu"/></spatial>
  <spatial name="rope" stiffness="50" damping="1" springlength="0.1 0.2">
    <site site="hook"/><site site="rod"/></spatial>
  <fixed name="belt" stiffness="3" damping="0.1">
    <joint joint="hip" coef="1"/><joint joint="slide" coef="-2"/></fixed></tendon>)";

TEST(AttributeTest, TendonSprings) {
  ExpectExact(Linkage(kCords),
              {"tendon/*/stiffness", "tendon/*/damping",
               "tendon/cord/springlength", "tendon/rope/springlength.1",
               "tendon/belt/springlength", "body/lower/pos"},
              6, /*offset=*/0.1);
}

TEST(AttributeTest, JointReferences) {
  const Names names = {"joint/*/ref", "joint/hip/springref",
                       "joint/slide/springref"};
  ExpectExact(Linkage(""), names, 6);
  ExpectExact(Linkage(std::string(kCords) + R"(<equality>
    <joint joint1="hip" joint2="knee" polycoef="0 1 0.5" solref="0.1 1"/>
    <tendon tendon1="belt" solref="0.1 1"/></equality>)"),
              names, 6, /*offset=*/0.1);
}

TEST(AttributeTest, SitePoses) {
  ExpectExact(Linkage(""), {"site/imu/pos", "site/imu/quat", "site/rod/quat",
                            "site/rod/pos"});
  ExpectExact(Linkage(kCords), {"site/*/pos"}, 6);
  ExpectExact(
      Linkage(
          R"(<equality><weld site1="hook" site2="rod" solref="0.3 1"/></equality>
        <actuator><position site="imu" refsite="guide" gear="1 0.5 2 0.3 0.2 0.1" kp="9" dampratio="0.1"/>
        </actuator>)"),
      {"site/hook/pos", "site/hook/quat", "site/rod/quat", "site/guide/quat",
       "site/imu/quat", "site/guide/pos"},
      6, 0, 5e-5);
}

// The compiler's dampratio and springdamper follow in closed form, as do the
// weights of a second tree that only slides.
TEST(AttributeTest, ConstantsThatFollowInertia) {
  const std::string xml = absl::StrReplaceAll(
      Linkage(
          R"(<actuator><position name="servo" joint="knee" kp="8" dampratio="0.8" gear="2"/>
        <position tendon="link" kp="3" dampratio="0.5"/></actuator>
        <tendon><fixed name="link" range="-0.1 0.1">
          <joint joint="hip" coef="1"/><joint joint="rail" coef="2"/></fixed></tendon>
        <worldbody><body name="cart" pos="2 0 0"><geom name="cart" size="0.1"/>
          <joint name="rail" type="slide" armature="1" range="-0.1 0.1"/></body></worldbody>)"),
      {{"damping=\"0.1\"", "springdamper='0.2 0.7' frictionloss='9'"},
       {"0.4 0.01", "0.4 0.01 0.12"},
       {"-3 0.5", "-3 0.5 0.1"}});
  ExpectExact(xml,
              {"joint/*/armature=0.02", "body/lower/inertial", "actuator/*/kp",
               "body/lower/pos", "geom/cart/size", "body/upper/mass"},
              6);
}

std::string Rock(const std::string& mesh, const std::string& ground) {
  return R"(<mujoco><size memory="1M"/><asset><mesh name="rock" scale="1 1.2 0.9" )" +
         mesh +
         R"(/></asset><default><geom condim="1" solimp="0.9 0.9 0.1" solref="0.05 1"/></default>
    <worldbody><geom )" +
         ground +
         R"(/><body name="rock" pos="0 0 0.075" euler="3 5 20"><freejoint/>
      <geom name="rock" type="mesh" mesh="rock" pos="0.01 0 0"/><site name="imu"/></body></worldbody>
    <sensor><accelerometer site="imu"/><force site="imu"/></sensor>
    <keyframe><key qvel="0.3 0.1 -0.2 0.5 0.7 1"/></keyframe></mujoco>)";
}

// Compiled vertices are floats, so the differences need a wide step. The
// wedge's are also turned onto its oblique principal axes, and each then rounds
// in its own way. That noise must be averaged over many compilations.
TEST(AttributeTest, ScaleOfAMesh) {
  for (const std::string ground :
       {"type='plane' size='1 1 1'", "size='0.1' pos='0.03 0 -0.06'",
        "type='box' size='0.05 0.04 0.1' pos='0.05 0 -0.08' euler='3 5 0'"}) {
    SCOPED_TRACE(ground);
    const std::string wedge =
        Rock("vertex='-.1 -.1 -.1  .3 -.1 -.08  0 .2 -.09  0 0 .2'", ground);
    const std::string diamond = Rock(
        "vertex='.25 0 0  -.15 0 0  .05 .3 0  .05 -.3 0  .05 0 .12  .05 0 "
        "-.12'",
        ground);
    for (const std::string& xml : {wedge, diamond}) {
      const Scene scene = StartOf(Scene::FromXml(xml).m());
      scene.Step(3);
      ASSERT_GT(scene.d()->ncon, 0);
    }
    ExpectExact(diamond, {"mesh/rock/scale"}, 3, 0, 1.5e-2);
    ExpectExactOnAverage(wedge, {"mesh/rock/scale"}, 3, /*width=*/0.06);
  }
}

TEST(AttributeTest, AStretchedMeshWeighsWhatTheCompilerFinds) {
  for (const std::string inertia : {"legacy", "exact", "convex", "shell"}) {
    // The last vertex dents the wedge so deeply that each way differs.
    const std::string xml = Rock(
        "vertex='-.1 -.1 -.1  .3 -.1 -.08  0 .2 -.09  0 0 .2  .02 0 .12' "
        "face='0 1 3  1 2 3  2 0 3  1 0 4  2 1 4  0 2 4' inertia='" +
            inertia + "'",
        "size='1'");
    const Scene first = Scene::FromXml(xml);
    const Scene second =
        Scene::FromXml(absl::StrReplaceAll(xml, {{"1 1.2 0.9", "2 0.6 0.9"}}));
    const mjModel* m = first.m();
    const parameters::SpecPtr spec = Parse(xml);
    const int mode =
        mjs_asMesh(mjs_findElement(spec.get(), mjOBJ_MESH, "rock"))->inertia;
    const Vector factors = {2, 0.5, 1};
    const parameters::Inertial found =
        parameters::WeighMesh(m, 1, mode,
                              parameters::InMeshFrame(m, 0, factors.data()))
            .At(m->geom_pos + 3, m->geom_quat + 4);
    const parameters::Inertial expected =
        parameters::Inertial::OfBody(second.m(), 1);
    EXPECT_NEAR(1000 * found.mass / expected.mass, 1, 1e-6) << inertia;
    for (int k = 0; k < 6; ++k) {
      EXPECT_NEAR(1000 * found.tensor[k], expected.tensor[k],
                  1e-5 * expected.tensor[2])
          << inertia;
    }
  }
}

TEST(AttributeTest, ScaleOfACubeThatMovesInItsBody) {
  ExpectExact(absl::StrReplaceAll(
                  Rock("vertex='1 1 1  1 1 -1  1 -1 1  1 -1 -1  -1 1 1  -1 1 "
                       "-1  -1 -1 1  -1 -1 -1'",
                       "type='plane' size='1 1 1'"),
                  {{"1 1.2 0.9", "0.1 0.1 0.1"}, {"0 0 0.075", "0 0 0.07"}}),
              {"geom/rock/pos.z", "mesh/rock/scale"}, 3, 0, 2e-2);
}

TEST(AttributeTest, BesideAFlexTheSlopesAreDifferenced) {
  ExpectDifferenced(
      absl::StrReplaceAll(
          Linkage(R"(<worldbody><flexcomp name="rope" type="grid" dim="1"
        count="2 1 1" pos="0 0 2"><edge stiffness="9"/></flexcomp></worldbody>
        <actuator><motor joint="hip" delay="0.0031" nsample="4" interp="linear"/></actuator>
        <sensor><jointpos joint="hip" delay="0.0047" nsample="6" interp="linear"/></sensor>)"),
          {{"qpos=\"0.3 0.4 0.01\" qvel=\"2 -3 0.5\"", "ctrl='2'"}}),
      {"body/lower/mass", "body/upper/com.x", "site/imu/pos", "joint/hip/ref",
       "actuator/*/delay", "sensor/*/delay", "option/gravity.z"},
      6);
}

TEST(AttributeTest, ASensorsGainAndBias) {
  const std::string xml = Linkage("");
  const auto read = [&](const Names& names, Vector& jacobian) {
    const Parameters parameters = Select(xml, names);
    const Scene start = StartOf(parameters.model());
    Vector sensors(3 * 6);
    jacobian.resize(sensors.size() * parameters.size());
    RolloutResult result = {.sensors = sensors,
                            .jacobians = {.sensors_by_parameters = jacobian}};
    Workspace workspace;
    Require(Rollout(parameters.model(), start.d(),
                    {.steps = 2, .parameters = &parameters}, result,
                    workspace));
    return sensors;
  };
  Vector by_mass;
  Vector by_all;
  const Vector plain = read({"body/lower/mass"}, by_mass);
  const Vector seen =
      read({"body/lower/mass", "sensor/imu/gain.1=2", "sensor/#1/bias=0 0 0.5"},
           by_all);
  for (int i = 0; i < 3 * 6; ++i) {
    const int entry = i % 6;
    const double gain = entry == 1 ? 2 : 1;
    const double bias = entry == 5 ? 0.5 : 0;
    EXPECT_NEAR(seen[i], gain * plain[i] + bias, 1e-12);
    const Vector expected = {gain * by_mass[i], entry == 1 ? seen[i] : 0,
                             entry == 3 ? 1.0 : 0, entry == 4 ? 1.0 : 0, bias};
    EXPECT_LT(RelativeError({&by_all[5 * i], 5}, expected), 1e-8) << i;
  }
}

// Each value has the meaning and the unit that it has in MJCF.
TEST(AttributeTest, StartingValuesActAsEditsOfTheMjcf) {
  const std::string xml = Linkage(std::string(kCords) + R"(<actuator>
    <dcmotor joint="hip" motorconst="0.5" resistance="2" inductance="0.01" lugre="100 1 0.3 0.5 2"/>
    </actuator>)");
  const Parameters parameters =
      Select(xml, {"joint/hip/ref=15", "joint/slide/springref=0.3",
                   "actuator/#0/resistance=3", "actuator/#0/lugre.2=0.4",
                   "tendon/cord/springlength=0.7", "site/hook/pos.x=0.3"});
  const Scene edited = Scene::FromXml(absl::StrReplaceAll(
      xml, {{"ref=\"10\"", "ref='15'"},
            {"springref=\"-0.1\"", "springref='0.3'"},
            {"resistance=\"2\"", "resistance='3'"},
            {"1 0.3 0.5", "1 0.4 0.5"},
            {"name=\"cord\"", "name='cord' springlength='0.7'"},
            {"0.1 0.2 0.4", "0.3 0.2 0.4"}}));
  ExpectSameModel(parameters.model(), edited.m());
  const parameters::SpecPtr spec = Parse(xml);
  Require(parameters.WriteTo(spec.get()));
  ExpectSameModel(Scene(mj_compile(spec.get(), nullptr)).m(), edited.m());
}

TEST(AttributeTest, WhatAnElementLacksIsExplained) {
  const std::string xml = Linkage(R"(<actuator>
    <dcmotor name="a" joint="hip" motorconst="0.5" resistance="2" delay="0.01" nsample="9"/>
    </actuator>)");
  for (const auto& [name, reason] :
       {std::pair("actuator/a/timeconst", "it has no filter"),
        {"actuator/a/lugre", "this adds a state"},
        {"actuator/a/forcerange", "has no limit"},
        {"actuator/a/delay", "interp=\"linear\""},
        {"sensor/imu/delay", "nsample"}}) {
    EXPECT_THAT(SelectError(xml, {name}), ::testing::HasSubstr(reason));
  }
  EXPECT_THAT(
      SelectError(absl::StrReplaceAll(
                      Rock("vertex='0 0 0 1 0 0 0 1 0 0 0 1'", "size='1'"),
                      {{"<force site=\"imu\"/>",
                        "<framequat objtype='geom' objname='rock'/>"}}),
                  {"mesh/rock/scale"}),
      ::testing::HasSubstr("its geom's frame"));
}

}  // namespace
}  // namespace mjgrad::testing
