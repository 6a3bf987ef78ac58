// Every kind of parameter against differences by recompiling.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "mjgrad/report.h"
#include "tests/parameters/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

std::string Arm(const std::string& sections = "") {
  return R"(<mujoco><size memory="200K"/><worldbody>
    <site name="hook" pos="0.1 0.2 1.4"/>
    <frame pos="0 0.1 0" euler="5 10 15">
    <body name="upper" pos="0 0 1" euler="10 20 0">
      <joint name="shoulder" type="ball" armature="0.02" damping="0.3"
             stiffness="2"/>
      <geom name="upper" type="capsule" fromto="0 0 0 0.3 0.05 0" size="0.04"/>
      <body name="lower" pos="0.3 0.05 0">
        <joint name="elbow" axis="0 1 0.2" armature="0.01" damping="0.2"
               stiffness="1.5" springref="20" frictionloss="0.1"
               range="-10 10"/>
        <inertial pos="0.1 0.01 0" mass="0.8"
                  fullinertia="0.004 0.005 0.006 0.0003 0.0002 -0.0004"/>
        <site name="wrist" pos="0.25 0 0.02"/>
        <body name="hand" pos="0.3 0 0">
          <joint name="slide" type="slide" axis="1 0.2 0" springdamper="0.2 0.7"/>
          <geom name="hand" type="box" size="0.03 0.04 0.05"/>
          <site name="imu"/>
    </body></body></body></frame></worldbody>
    <sensor><accelerometer site="imu"/><force site="imu"/><torque site="wrist"/>
      <subtreecom body="upper"/><subtreeangmom body="upper"/></sensor>
    <keyframe><key qpos="0.9 0.1 0.2 0.3 0.2 0.01" qvel="2 -3 1 0.5 0.3"/>
    </keyframe>)" +
         sections + "</mujoco>";
}

// A free body that slides and spins, pressed into the floor throughout.
std::string Slider(const std::string& geoms, const std::string& sections = "") {
  return R"(<mujoco><size memory="200K"/><worldbody>
    <geom name="floor" type="plane" size="1 1 1" friction="0.2"/>
    <body name="crate" pos="0 0 0.09" euler="1 2 20"><freejoint/>
      <site name="imu" pos="0.02 0 0.01"/>)" +
         geoms + R"(</body></worldbody>
    <sensor><accelerometer site="imu"/><force site="imu"/></sensor>
    <keyframe><key qvel="0.3 0.1 -0.2 0.5 0.7 1"/></keyframe>)" +
         sections + "</mujoco>";
}

constexpr const char* kBox = R"(<geom name="crate" type="box"
    size="0.15 0.12 0.1" friction="0.5" solimp="0.8 0.95 0.03 0.4 2.5"/>)";

class IntegratorTest : public ::testing::TestWithParam<std::string> {};

TEST_P(IntegratorTest, InertiasFramesJointsAndGravity) {
  ExpectExact(
      Arm("<option integrator='" + GetParam() + "'/>"),
      {"body/lower/inertial", "body/upper/mass", "body/hand/com",
       "body/upper/pos", "body/upper/quat", "body/hand/pos", "body/lower/quat",
       "joint/*/armature=0.01", "joint/*/damping", "joint/*/stiffness",
       "joint/elbow/frictionloss", "option/gravity"},
      6);
}

INSTANTIATE_TEST_SUITE_P(All, IntegratorTest,
                         ::testing::Values("Euler", "RK4", "implicit",
                                           "implicitfast"));

TEST(ParameterDerivativeTest, AwayFromTheStartingValues) {
  ExpectExact(Arm(),
              {"body/upper/inertial", "body/lower/quat", "geom/hand/size",
               "geom/hand/quat", "joint/elbow/damping"},
              8, /*offset=*/0.4);
}

TEST(ParameterDerivativeTest, InertiaFollowsAFromtoGeom) {
  ExpectExact(Arm(), {"geom/upper/size", "geom/upper/pos", "geom/hand/quat"});
}

TEST(ParameterDerivativeTest, TotalMassAndInertiaFromGeoms) {
  ExpectExact(Arm("<compiler settotalmass='5' inertiafromgeom='true'/>"),
              {"body/upper/mass", "body/lower/inertia", "geom/hand/size"});
}

TEST(ParameterDerivativeTest, TendonsAndEqualities) {
  ExpectExact(
      Arm(R"(
    <tendon><spatial name="cord" stiffness="30" range="0 0.3" frictionloss="9">
      <site site="hook"/><site site="wrist"/></spatial></tendon>
    <equality><tendon tendon1="cord" solref="0.1 1"/>
      <connect body1="lower" anchor="0.1 0 0" solref="0.1 1"/>
      <weld body1="hand" body2="upper" solref="0.1 1"/>
      <joint joint1="elbow" joint2="slide" solref="0.1 1"/></equality>)"),
      {"body/lower/pos", "body/lower/quat", "body/lower/mass", "body/hand/com"},
      8);
}

// One end is on the drum's own body, where only parameters move it.
TEST(ParameterDerivativeTest, ATendonThatWrapsAGeom) {
  for (const std::string type : {"sphere", "cylinder"}) {
    const std::string xml = absl::StrReplaceAll(R"(<mujoco><worldbody>
      <body><joint axis="0 1 0"/><site name="root" pos="-0.3 0.01 0"/>
        <geom name="drum" type="TYPE" size="0.08 0.1" pos="0 0 -0.01" euler="85 0 5" contype="0"/>
        <body name="tip" pos="0.1 0 0"><joint axis="0 1 0"/>
          <geom size="0.05" pos="0.2 0 0" contype="0"/>
          <site name="end" pos="0.2 0.02 0.01"/><site name="tie" pos="0.3 0 0"/></body></body>
      </worldbody><tendon><spatial stiffness="200" springlength="0.4" damping="1">
        <site site="root"/><geom geom="drum"/><site site="end"/><site site="tie"/>
      </spatial></tendon></mujoco>)",
                                                {{"TYPE", type}});
    const Scene scene = Scene::FromXml(xml);
    scene.Step();
    ASSERT_EQ(scene.d()->ten_wrapnum[0], 5);  // Two of them on the drum.
    const char* radius =
        type == "sphere" ? "geom/drum/size" : "geom/drum/size.0";
    ExpectExact(xml, {"geom/drum/pos", radius, "body/tip/pos"});
  }
}

// Without a springdamper, the constraints' weights have a closed form.
TEST(ParameterDerivativeTest, SoftnessOfConstraintsFollowsInertia) {
  const std::string xml = Arm(R"(
    <tendon><spatial range="0 0.3" armature="0.2">
      <site site="hook"/><site site="wrist"/></spatial></tendon>
    <equality><weld body1="hand" body2="upper" solref="0.1 1"/></equality>)");
  ExpectExact(
      absl::StrReplaceAll(xml, {{"springdamper=\"0.2 0.7\"", ""},
                                {"type=\"ball\"", "type='ball' range='0 40'"}}),
      {"body/*/com", "body/lower/pos", "body/*/mass", "body/*/inertia"}, 6,
      /*offset=*/0.2);
}

// Each constant that the compiler derives at qpos0 acts here, in two trees.
TEST(ParameterDerivativeTest, AllThatFollowsTheReferencePose) {
  for (const std::string option : {"", "<compiler settotalmass='5'/>"}) {
    const std::string xml = absl::StrReplaceAll(
        Arm(option + R"(<worldbody><body name="base" pos="1 0 1" euler="0 9 4">
      <body name="flap" pos="0 0.1 0"><joint name="flap" axis="1 1 0" ref="5" frictionloss="40"/>
        <geom name="flap" size="0.05" pos="0.1 0 0.1"/><site name="tip" pos="0.1 0 0.2"/>
      </body></body></worldbody>
    <tendon><spatial name="cord" stiffness="30" frictionloss="90">
      <site site="hook"/><site site="wrist"/><site site="tip"/></spatial></tendon>
    <equality><connect body1="flap" body2="hand" anchor="0.1 0 0" solref="0.2 1"/>
      <weld body1="hand" body2="upper" solref="0.1 1"/></equality>
    <actuator><muscle tendon="cord" lengthrange="0 3" scale="40"/>
      <position tendon="cord" kp="3" dampratio="0.5"/>
      <motor joint="flap" gear="2" armature="0.01"/></actuator>)"),
        {{"0.2 0.01\" qvel", "0.2 0.01 0.2\" act='0.4' ctrl='0.6 1 1' qvel"},
         {"0.5 0.3\"", "0.5 0.3 0.4\""}});
    ExpectExact(
        xml,
        {"body/*/pos", "body/*/quat", "body/flap/inertial", "body/lower/mass",
         "geom/hand/size", "site/tip/pos", "joint/flap/ref", "actuator/*/gear"},
        4, /*offset=*/0.1);
  }
}

TEST(ParameterDerivativeTest, FixedTendonOnABallJoint) {
  ExpectExact(Arm(R"(<tendon><fixed stiffness="50">
    <joint joint="shoulder" coef="1"/></fixed></tendon>)"),
              {"body/lower/mass"});
}

TEST(ParameterDerivativeTest, FrameWithoutMass) {
  ExpectExact(
      absl::StrReplaceAll(
          Arm("<sensor><framepos objtype='body' objname='b'/></sensor>"),
          {{"<frame ", "<body name='b' "}, {"</frame>", "</body>"}}),
      {"body/b/pos", "body/b/quat"});
}

TEST(ParameterDerivativeTest, Actuators) {
  const std::string xml = absl::StrReplaceAll(
      Arm(R"(<option integrator="implicitfast"/><actuator>
    <motor name="ball" joint="shoulder" gear="1 0.5 0"/>
    <motor name="jet" site="wrist" gear="0 0 2 0 0.1 0"/>
    <position name="servo" joint="elbow" kp="8" dampratio="0.8" gear="2"
              armature="0.002" damping="0.01"/>
    <position name="plain" joint="slide" kp="8" kv="2"/>
    <velocity name="speed" joint="elbow" kv="0.4"/>
    <general name="affine" joint="elbow" gainprm="-2" biastype="affine"
             biasprm="0.1 -1 -0.1"/>
    <muscle name="muscle" joint="elbow" lengthrange="-1 1" scale="400"/>
    </actuator><sensor><actuatorfrc actuator="servo"/></sensor>)"),
      {{"<key ", "<key act='0.4' ctrl='1 1 0.5 0.1 1 0.5 0.6' "}});
  ExpectExact(xml,
              {"actuator/*/gear", "actuator/*/kp", "actuator/plain/kv",
               "actuator/speed/kv", "actuator/*/gain", "actuator/affine/bias",
               "body/lower/mass", "joint/elbow/armature"},
              6);
  ExpectExact(xml, {"actuator/servo/kv", "actuator/servo/kp"}, 6);
}

class ConeTest : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string Option() { return "<option cone='" + GetParam() + "'/>"; }
};

TEST_P(ConeTest, ContactOfABox) {
  const std::string xml = Slider(kBox, Option());
  const Scene scene = Scene::FromXml(xml);
  scene.Step(6);
  ASSERT_GE(scene.d()->ncon, 3);
  ExpectExact(xml,
              {"body/crate/inertial", "geom/crate/friction",
               "geom/crate/solref", "geom/crate/solimp", "geom/floor/solref",
               "geom/crate/size", "geom/floor/pos.z"},
              6, 0, 2e-5);
  ExpectExact(xml, {"geom/crate/size", "geom/crate/pos", "geom/crate/quat"}, 6,
              0, 4e-5);
}

TEST_P(ConeTest, ContactOfAPair) {
  ExpectExact(Slider(kBox, Option() + R"(<contact><pair name="p" geom1="floor"
    geom2="crate" friction="0.4 0.3" solref="-2000 -60"
    solimp="0.8 0.95 0.03 0.4 2.5"/></contact>)"),
              {"pair/p/friction", "pair/p/solref", "pair/p/solimp"}, 6);
}

INSTANTIATE_TEST_SUITE_P(All, ConeTest,
                         ::testing::Values("pyramidal", "elliptic"));

TEST(ParameterDerivativeTest, SizeOfEveryPrimitive) {
  for (const std::string shape :
       {"type='sphere' size='0.1'", "type='sphere' size='0.1' mass='2'",
        "type='capsule' size='0.1 0.2' euler='90 0 0'",
        "type='cylinder' size='0.2 0.1' shellinertia='true'",
        "type='ellipsoid' size='0.2 0.15 0.1'"}) {
    SCOPED_TRACE(shape);
    ExpectExact(Slider("<geom name='crate' " + shape + "/>"),
                {"geom/crate/size"}, 5);
  }
}

// The compiler diagonalises a sum of geoms only to 1e-6, which is too rough to
// difference. A geom in a welded body of its own is the same mechanism.
TEST(ParameterDerivativeTest, OneOfSeveralGeoms) {
  const auto inside = [](const std::string& tag) {
    const std::string extra = "<" + tag + R"( pos="0.05 0 0" euler="0 30 0">
      <geom name="extra" type="ellipsoid" size="0.02 0.03 0.05"
            pos="0 0.04 0.02" euler="20 0 10"/></)" +
                              tag + ">";
    return absl::StrReplaceAll(
        Arm(), {{"</body></body></body>", extra + "</body></body></body>"}});
  };
  // Positions move in units of the mean body size.
  const std::string unit = "<mujoco><statistic meansize='0.1'/>";
  for (const std::string name : {"geom/extra/size", "geom/extra/pos",
                                 "geom/extra/quat", "geom/hand/size"}) {
    ExpectExact(inside("body"), {name});
    const auto jacobian = [&](const std::string& tag) {
      return MotionJacobian(
          absl::StrReplaceAll(inside(tag), {{"<mujoco>", unit}}), {name}, 12);
    };
    EXPECT_LT(RelativeError(jacobian("frame"), jacobian("body")), 1e-5) << name;
  }
}

TEST(ParameterDerivativeTest, PoseOfAMesh) {
  ExpectExact(Slider("<geom name='crate' type='mesh' mesh='wedge'/>", R"(
    <asset><mesh name="wedge" vertex="-.1 -.1 -.1  .3 -.1 -.1  0 .2 -.1  0 0 .2"/>
    </asset>)"),
              {"geom/crate/pos", "geom/crate/quat"}, 5, 0, 4e-5);
}

TEST(ParameterDerivativeTest, FluidsAndPrincipalAxes) {
  const std::string xml = Arm(R"(<option density="800" viscosity="0.5"/>
    <sensor><framequat objtype="body" objname="lower"/>
    <framepos objtype="site" objname="hook" reftype="body" refname="hand"/>
    </sensor>)");
  ExpectExact(xml, {"body/lower/inertial", "body/upper/mass", "geom/hand/quat",
                    "geom/hand/size"});
  ExpectExact(absl::StrReplaceAll(
                  xml, {{"type=\"box\"", "type='box' fluidshape='ellipsoid'"}}),
              {"geom/hand/size", "geom/hand/quat", "geom/upper/size"});
}

TEST(ParameterDerivativeTest, FusedStaticBodies) {
  ExpectExact(
      absl::StrReplaceAll(Arm("<compiler fusestatic='true'/>"),
                          {{"<site name=\"imu\"/>", R"(<site name="imu"/>
    <body pos="0.1 0 0" euler="0 0 30"><geom name="tip" size="0.03"/></body>)"}}),
      {"body/hand/inertial", "body/hand/pos"});
}

TEST(ParameterDerivativeTest, GravityCompensationAndEnergy) {
  ExpectExact(
      absl::StrReplaceAll(
          Arm(R"(<sensor><e_potential/><e_kinetic/><subtreelinvel body="lower"/>
                 <framelinacc objtype="body" objname="lower"/></sensor>)"),
          {{"<body name=\"lower\"", "<body gravcomp='0.7' name='lower'"}}),
      {"body/lower/inertial", "option/gravity", "joint/elbow/stiffness",
       "joint/elbow/armature"});
}

std::string Bounce(const std::string& config,
                   const std::string& sections = "") {
  return R"(<mujoco><size memory="200K"/><extension>
    <plugin plugin="mjgrad.impact"><instance name="impacts">)" +
         config + R"(</instance></plugin></extension><worldbody>
    <plugin instance="impacts"/>
    <geom name="floor" type="plane" size="1 1 1" friction="0.05"/>
    <body name="ball" pos="0 0 0.1131"><freejoint/>
      <geom name="ball" size="0.1" friction="0.1"/></body>
    <body name="bar" pos="1 0 1"><joint name="hinge" range="-1 1"/>
      <geom size="0.05" pos="0.2 0 0"/></body></worldbody>
    <keyframe><key qvel="2 0 -1.5 0 0 1 2"/></keyframe>)" +
         sections + "</mujoco>";
}

TEST(ParameterDerivativeTest, ThroughRigidImpacts) {
  const std::string config = "<config key='restitution' value='0.7'/>";
  const Report report = ExpectExact(
      Bounce(config), {"impact/restitution", "geom/ball/size", "body/ball/com",
                       "geom/ball/friction", "option/gravity"});
  ASSERT_FALSE(report.events().empty());
  EXPECT_EQ(report.events()[0].kind, Event::Kind::kImpact);
  ExpectExact(Bounce(config),
              {"geom/ball/restitution", "joint/hinge/restitution=0.5"});
  ExpectExact(Bounce("", R"(<custom><tuple name="mjgrad.restitution">
    <element objtype="pair" objname="p" prm="0.6"/></tuple></custom>
    <contact><pair name="p" geom1="floor" geom2="ball" friction="0.1 0.1"/>
    </contact>)"),
              {"pair/p/restitution", "pair/p/friction"});
}

TEST(ParameterDerivativeTest, ThroughTheTimingOfSoftContact) {
  const Report report =
      ExpectExact(Bounce(""), {"geom/ball/size", "geom/ball/solref",
                               "geom/floor/pos.z", "body/ball/com"});
  EXPECT_FALSE(report.events().empty());
}

TEST(ParameterDerivativeTest, SoftMaterial) {
  ExpectExact(R"(<mujoco><size memory="2M"/><option timestep="0.005"/>
    <extension><plugin plugin="mjgrad.soft"><instance name="rubber">
      <config key="flex" value="block"/><config key="young" value="2e3"/>
      <config key="poisson" value="0.3"/><config key="tolerance" value="1e-13"/>
    </instance></plugin></extension>
    <worldbody><body name="mount" pos="0 0 1"><plugin instance="rubber"/>
      <flexcomp name="block" type="grid" dim="3" count="3 2 2" mass="0.3"
                spacing="0.05 0.05 0.05" radius="0.001">
        <contact contype="0" conaffinity="0"/><elasticity damping="1"/>
        <pin id="0 1 2 3"/></flexcomp></body></worldbody></mujoco>)",
              {"soft/rubber/young", "soft/rubber/poisson", "option/gravity",
               "body/block_9/mass"},
              5, 0.1, 1e-2);
}

TEST(ParameterDerivativeTest, ASoftMusclesSiteTurnsItsFibres) {
  ExpectDifferenced(R"(<mujoco><size memory="2M"/><option timestep="0.005"/>
    <extension><plugin plugin="mjgrad.soft"><instance name="tissue">
      <config key="flex" value="block"/><config key="young" value="2e3"/>
      <config key="poisson" value="0.3"/><config key="tolerance" value="1e-13"/>
      <config key="muscles" value="belly"/><config key="muscle_stiffness" value="2e3"/>
    </instance></plugin></extension>
    <worldbody><body name="mount" pos="0 0 1"><plugin instance="tissue"/>
      <site name="belly" size="0.2" euler="20 50 30"/>
      <flexcomp name="block" type="grid" dim="3" count="2 2 2" mass="0.3"
                spacing="0.05 0.05 0.05" radius="0.001">
        <contact contype="0" conaffinity="0"/><elasticity damping="1"/>
        <pin id="0 1 2 3"/></flexcomp></body></worldbody>
    <actuator><general name="belly" site="belly" gear="0" dyntype="filterexact" dynprm="0.03"/></actuator>
    <sensor><framexaxis objtype="site" objname="belly"/></sensor>
    <keyframe><key act="0.3" ctrl="0.3"/></keyframe></mujoco>)",
                    {"site/belly/quat"}, 3);
}

}  // namespace
}  // namespace mjgrad::testing
