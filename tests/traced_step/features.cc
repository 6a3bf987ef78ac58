#include "tests/traced_step/features.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Two arms and a loose ball, with names for the features to refer to.
constexpr const char* kBodies = R"(
  <site name="origin" pos="0 0.1 1.4" euler="10 20 30"/>
  <geom name="drum" type="cylinder" size="0.08 0.3" pos="0.2 0.05 1.15" euler="85 0 0" contype="0" conaffinity="0"/>
  <site name="above" pos="0.35 0 1.4"/>
  <body name="target" mocap="true" pos="0.4 0.5 1"><site name="goal"/></body>
  <body name="upper" pos="0 0 1">
    <joint name="shoulder" armature="0.02" type="ball"/><geom name="upper" type="capsule" size="0.03" fromto="0 0 0 0.3 0 0"/>
    <site name="upper" pos="0.1 0.02 0.05"/><camera name="eye" pos="0 0 0.5" resolution="64 48"/>
    <body name="lower" pos="0.3 0 0">
      <joint name="elbow" armature="0.02" axis="0 1 0.2" pos="0.01 0 0"/><joint name="reach" type="slide" axis="1 0 0"/>
      <geom name="lower" type="box" size="0.1 0.02 0.03" pos="0.12 0 0"/><site name="hand" pos="0.2 0.01 0.02" euler="0 30 10"/>
    </body>
    <body name="side" pos="0.1 0.1 0">
      <joint name="twist" armature="0.02" axis="1 0 0"/><joint name="wrist" armature="0.02" type="ball" pos="0 0.02 0"/><joint name="lift" type="slide"/>
      <geom name="side" size="0.04" pos="0 0.1 0"/><site name="side" pos="0.03 0.12 0"/>
    </body>
  </body>
  <body name="loose" pos="0.5 0.4 0.9">
    <joint name="free" type="free"/><geom name="loose" type="ellipsoid" size="0.05 0.08 0.11" pos="0.01 0 0.02"/>
    <site name="loose" pos="0 0.03 0" euler="170 0 0"/>
  </body>)";

constexpr const char* kTendons = R"(<tendon>
  <fixed name="fixed"><joint joint="elbow" coef="0.7"/><joint joint="twist" coef="-0.4"/></fixed>
  <spatial name="cord"><site site="origin"/><site site="hand"/><site site="loose"/></spatial></tendon>)";

// Shapes of every condim, pressed into a floor.
constexpr const char* kPile =
    R"(<worldbody><geom name="floor" type="plane" size="3 3 1" condim="1" euler="1 2 0"/>
  <body pos="0 0 0.08"><freejoint/><geom name="ball" size="0.1" condim="1"/></body>
  <body pos="0.17 0 0.07"><freejoint/><geom name="rod" type="capsule" size="0.1 0.2" euler="88 0 0" condim="4"/></body>
  <body pos="0.2 0.03 0.23"><freejoint/><geom type="capsule" size="0.1 0.2" euler="0 80 10" condim="6" friction="0.7 0.02 0.03"/></body>
  <body name="crate" pos="-0.6 0 0.1"><freejoint/><geom name="crate" type="box" size="0.1 0.15 0.1"/>
    <site name="crate" type="box" size="0.2 0.2 0.2"/></body></worldbody>)";

std::string Defaults(const std::string& elements) {
  return "<default>" + elements + "</default>";
}
std::string Actuators(const std::string& elements) {
  return kTendons + ("<actuator>" + elements + "</actuator>");
}
std::string Sensors(const std::string& elements) {
  return "<sensor>" + elements + "</sensor>";
}
void Nothing(const Scene&) {}

void AddTendonArmature(const Scene& scene) {
  std::fill_n(scene.m()->tendon_armature, scene.m()->ntendon, 0.2);
}

void ExpectWrapped(const Scene& scene) {
  mj_fwdKinematics(scene.m(), scene.d());
  for (int i = 0; i < scene.m()->ntendon; ++i)
    EXPECT_EQ(scene.d()->ten_wrapnum[i], 4);
}

std::string EveryFrameSensor() {
  std::string xml;
  for (const char* object :
       {R"(objtype="site" objname="hand")", R"(objtype="body" objname="loose")",
        R"(objtype="xbody" objname="side")",
        R"(objtype="geom" objname="lower")",
        R"(objtype="camera" objname="eye")",
        R"(objtype="site" objname="goal")"}) {
    for (const char* type :
         {"pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel"}) {
      absl::StrAppend(&xml, "<frame", type, " ", object, "/><frame", type, " ",
                      object, R"( reftype="site" refname="side"/>)");
    }
    absl::StrAppend(&xml, "<framelinacc ", object, "/><frameangacc ", object,
                    "/>");
  }
  return xml;
}

}  // namespace

std::map<std::string, Feature> Features() {
  const std::string tendons = kTendons;
  const std::string pile = kPile;
  const std::string limits = Defaults(
      R"(<joint range="0 0.1" margin="0.2"/><tendon range="0 0.001"/>)");
  return {
      {"Free, ball, slide and hinge joints, several in a body", {}},
      {"Euler, implicit, implicitfast and RK4",
       {Defaults(R"(<joint damping="0.3"/>)")}},
      {"PGS, CG and Newton solvers, with any iteration limit",
       {pile + R"(<option solver="PGS" iterations="2"/>)",
        Nothing,
        {mjCNSTR_CONTACT_PYRAMIDAL}}},
      {"Sparse Jacobians",
       {limits + tendons + pile + R"(<option jacobian="sparse"/>)",
        Nothing,
        {mjCNSTR_CONTACT_PYRAMIDAL, mjCNSTR_LIMIT_TENDON}}},
      {"Springs and dampers, linear or polynomial",
       {Defaults(
            R"(<joint stiffness="3 2 5" damping="0.2 0.1 0.3"/><tendon stiffness="9 3 2" damping="1 2 3" springlength="0.001 0.002"/>)") +
        tendons}},
      {"Armature of joints, tendons and actuators",
       {Defaults(R"(<joint armature="0.01"/>)") +
            Actuators(
                R"(<motor joint="elbow" gear="3" armature="0.01" damping="0.1 0.2"/><motor joint="elbow" armature="0.02"/>
                     <motor tendon="cord" gear="2" armature="0.1" damping="0.3"/>)"),
        AddTendonArmature}},
      {"Gravity compensation, passive or through actuators",
       {Actuators(R"(<motor joint="elbow"/>)"),
        [](const Scene& scene) {
          std::fill_n(scene.m()->body_gravcomp + 1, scene.m()->nbody - 1, 0.8);
          scene.m()->flg_gravcomp = scene.m()->jnt_actgravcomp[1] = true;
        }}},
      {"Inertia-box fluid, with wind",
       {R"(<option density="900" viscosity="0.1" wind="1 0.5 -0.2"/>)"}},
      {"Ellipsoid fluid",
       {Defaults(R"(<geom fluidshape="ellipsoid"/>)") +
        R"(<option density="900" viscosity="0.1" wind="1 0.5 -0.2"/>)"}},
      {"Applied forces and mocap bodies",
       {R"(<equality><weld body1="target" body2="loose"/></equality>)",
        [](const Scene& scene) {
          std::iota(scene.d()->xfrc_applied,
                    scene.d()->xfrc_applied + 6 * scene.m()->nbody, -15);
          scene.d()->qfrc_applied[3] = 2;
          scene.d()->mocap_quat[2] = 0.2;
        },
        {mjCNSTR_EQUALITY}}},
      {"Fixed tendons",
       {Defaults(R"(<tendon stiffness="5" damping="1"/>)") + tendons +
        R"(<tendon><fixed stiffness="900" springlength="0"><joint joint="wrist" coef="2"/><joint joint="free" coef="1"/></fixed></tendon>)"}},
      {"Spatial tendons with pulleys",
       {R"(<tendon><spatial stiffness="50" damping="2"><site site="origin"/><site site="upper"/><pulley divisor="2"/>
           <site site="upper"/><site site="hand"/><pulley divisor="2"/><site site="side"/><site site="loose"/></spatial></tendon>)"}},
      {"Tendons wrapped on spheres and cylinders",
       {R"(<worldbody><site name="behind" pos="0.1 0.5 1"/><site name="below" pos="0.1 0.2 0.8"/></worldbody>
           <tendon><spatial stiffness="50" damping="2"><site site="origin"/><geom geom="drum" sidesite="above"/><site site="hand"/></spatial>
           <spatial stiffness="50" damping="2"><site site="upper"/><geom geom="side" sidesite="below"/><site site="behind"/></spatial></tendon>)",
        ExpectWrapped}},
      {"Tendons wrapped from inside",
       {R"(<worldbody><geom name="ring" size="0.05" pos="0.5 0 1.5"/><site name="in" pos="0.5 0 1.5"/></worldbody>
           <tendon><spatial stiffness="5"><site site="origin"/><geom geom="ring" sidesite="in"/><site site="hand"/></spatial></tendon>)",
        ExpectWrapped}},
      {"Joint, parent-frame and tendon transmissions",
       {Actuators(
           R"(<position joint="shoulder" gear="1 0.5 0.2" kp="5" kv="0.3"/><position jointinparent="wrist" gear="0.2 1 0" kp="3" kv="0.1"/>
                     <velocity jointinparent="free" gear="1 0 2 0.1 0.3 0" kv="2"/><motor joint="free" gear="0 1 0 1 0 0"/>
                     <position tendon="cord" gear="2" kp="9" kv="1"/><velocity tendon="fixed"/>)")}},
      {"Site, reference-site and slider-crank transmissions",
       {Actuators(
           R"(<velocity site="hand" gear="1 2 0 0.1 0 0.3" kv="0.5"/><position site="hand" refsite="side" gear="1 0 1 0 0.2 0.1" kp="8" kv="1"/>
                     <position site="loose" refsite="origin" gear="0 0 0 1 0.3 0" kp="2" kv="0.1"/>
                     <position cranksite="hand" slidersite="side" cranklength="0.9" kp="9" kv="1"/>)")}},
      {"Adhesion actuators",
       {Defaults(R"(<geom gap="0.05"/>)") + pile +
            Actuators(R"(<adhesion body="crate" gain="40" ctrlrange="0 1"/>)"),
        [](const Scene& scene) { scene.d()->ctrl[0] = 0.6; },
        {mjCNSTR_CONTACT_PYRAMIDAL}}},
      {"Servos, dampers, cylinders, filters and integrators",
       {Actuators(
            R"(<position joint="elbow" kp="9" kv="1" timeconst="0.03"/><intvelocity joint="shoulder" gear="0 1 0" kp="4" actrange="-9 9"/>
                     <damper joint="twist" kv="2" ctrlrange="0 1"/><cylinder tendon="cord" bias="1 2 -3"/>
                     <general joint="reach" dyntype="filter" dynprm="0.02" actearly="true" gaintype="affine" gainprm="1 2 -3"/>)"),
        [](const Scene& scene) { scene.d()->ctrl[2] = 0.4; }}},
      {"Muscles",
       {Actuators(
            R"(<muscle tendon="cord" lengthrange="0.8 1.3" force="30"/><muscle joint="elbow" lengthrange="-0.8 0.1" tausmooth="0.8" scale="20"/>
                     <muscle joint="twist" lengthrange="-0.1 2" force="2"/>)"),
        [](const Scene& scene) {
          std::ranges::copy(std::array{0.7, 0.3, 0.2}, scene.d()->ctrl);
          std::ranges::copy(std::array{0.4, 0.5, 0.6}, scene.d()->act);
        }}},
      {"PID and orientation servos",
       {Actuators(
            R"(<pid joint="elbow" kp="9" kv="0.5" ki="3" imax="1" input="pos vel ff"/><pid joint="twist" kp="3" slewmax="500"/>
                     <pid joint="wrist" gear="1 0 0" kp="2" slewmax="0.1"/>
                     <orientation joint="shoulder" kp="5" forcerange="0 0.05"/><orientation joint="wrist" input="quat" kp="1"/>
                     <orientation site="hand" refsite="loose" kp="0.3" kv="0.01"/>
                     <general joint="shoulder" dyntype="integrator" gaintype="so3" biastype="so3" gainprm="2" biasprm="0 -2 -0.1"/>)"),
        [](const Scene& scene) { scene.d()->act[scene.m()->na - 1] = 3.5; }}},
      {"DC motors",
       {Actuators(
           R"(<dcmotor joint="elbow" motorconst="0.3" resistance="2" cogging="0.1 6 0.3" lugre="100 1 0.05 0.08 0.3"/>
                     <dcmotor joint="reach" motorconst="1" resistance="1" inductance="0 0.004" input="pos vel ff" controller="10 2 1 900 3 50"
                              thermal="2 5 0 0.004 25 20"/>
                     <dcmotor joint="twist" motorconst="0.2" resistance="1" thermal="2 5 0 0.004 25 20"/>)")}},
      {"Limits on controls, activations and forces",
       {Defaults(R"(<joint actuatorfrcrange="-3 3"/>)") +
            Actuators(
                R"(<motor joint="elbow" ctrlrange="0.8 0.9"/><position joint="reach" kp="900" kv="9" forcerange="-0.1 0.1"/>
                     <motor joint="twist" gear="900"/><general joint="lift" dyntype="integrator" actrange="0.8 0.9"/>
                     <position tendon="cord" kp="9"/><velocity tendon="cord" kv="3"/>)"),
        [](const Scene& scene) {
          scene.m()->tendon_actfrclimited[1] = true;
          scene.m()->tendon_actfrcrange[2] = -0.1;
          scene.m()->tendon_actfrcrange[3] = 0.1;
        }}},
      {"Disabled flags and actuator groups",
       {Defaults(R"(<joint stiffness="3" damping="0.2"/>)") +
        R"(<option actuatorgroupdisable="2" density="100"><flag spring="disable" gravity="disable" eulerdamp="disable" refsafe="disable"/></option>)" +
        Actuators(
            R"(<position joint="elbow" kv="1" timeconst="0.1" group="2"/><motor joint="reach"/>)")}},
      {"Joint, ball and tendon limits",
       {limits + tendons,
        Nothing,
        {mjCNSTR_LIMIT_JOINT, mjCNSTR_LIMIT_TENDON}}},
      {"Friction loss",
       {Defaults(R"(<joint frictionloss="0.6"/><tendon frictionloss="90"/>)") +
            tendons,
        Nothing,
        {mjCNSTR_FRICTION_DOF, mjCNSTR_FRICTION_TENDON}}},
      {"Connect and weld equalities",
       {R"(<equality><connect body1="lower" body2="side" anchor="0.1 0 0" solimp="0.5 0.9 0.3"/><connect site1="upper" site2="goal"/>
           <weld body1="side" body2="loose" anchor="0 0.1 0" torquescale="0.4" solimp="0.5 0.9 0.5"/>
           <weld site1="hand" site2="origin" solref="-100 -10"/></equality>)",
        Nothing,
        {mjCNSTR_EQUALITY}}},
      {"Joint and tendon equalities",
       {tendons +
            R"(<equality><joint joint1="elbow" joint2="twist" polycoef="0.1 1 2 3 4"/><joint joint1="lift"/>
                     <tendon tendon1="cord" tendon2="fixed" polycoef="0 1 2 0 0" solimp="0.6 0.9 0.4 0.3 3"/></equality>)",
        Nothing,
        {mjCNSTR_EQUALITY}}},
      {"Pyramidal cones, every condim",
       {pile + R"(<option impratio="3"/>)",
        Nothing,
        {mjCNSTR_CONTACT_PYRAMIDAL, mjCNSTR_CONTACT_FRICTIONLESS}}},
      {"Elliptic cones, every condim",
       {pile + R"(<option cone="elliptic" impratio="3"/>)",
        [](const Scene& scene) {
          scene.d()->qvel[scene.m()->nv - 6] = 3;
          EXPECT_GT(
              CountRows(scene, mjCNSTR_CONTACT_ELLIPTIC, mjCNSTRSTATE_CONE), 0);
        },
        {mjCNSTR_CONTACT_ELLIPTIC}}},
      {"Contact margins, gaps, pairs and overrides",
       {Defaults(R"(<geom gap="0.01"/>)") + pile +
            R"(<option cone="elliptic" o_margin="0.02" o_solimp="0.7 0.9 0.1" o_friction="0.9 0.4 0.01 0.02 0.03"><flag override="enable"/></option>
               <contact><pair geom1="floor" geom2="crate" condim="6" solreffriction="0.1 1"/></contact>)",
        Nothing,
        {mjCNSTR_CONTACT_ELLIPTIC}}},
      {"Contact adhesion and surface velocity",
       {Defaults(
            R"(<geom gap="0.03" adhesion="4" surfacevel="0.3 0.1 0 0 0.2 0.5"/>)") +
            pile,
        Nothing,
        {mjCNSTR_CONTACT_PYRAMIDAL}}},
      {"Sleep, treated as awake",
       {pile + R"(<option><flag sleep="enable"/></option>)"}},
      {"Joint, tendon, actuator and limit sensors",
       {limits +
            Actuators(
                R"(<position name="a" tendon="cord" kp="5" kv="1"/><motor joint="elbow"/>)") +
            Sensors(
                R"(<jointpos joint="elbow"/><jointvel joint="reach" cutoff="0.001"/><ballquat joint="wrist"/><ballangvel joint="wrist"/>
              <tendonpos tendon="cord"/><tendonvel tendon="cord"/><actuatorpos actuator="a"/><actuatorvel actuator="a"/>
              <actuatorfrc actuator="a"/><jointactuatorfrc joint="elbow"/><tendonactuatorfrc tendon="cord"/>
              <jointlimitpos joint="shoulder"/><jointlimitvel joint="shoulder"/><jointlimitfrc joint="elbow"/>
              <tendonlimitpos tendon="cord"/><tendonlimitvel tendon="cord"/><tendonlimitfrc tendon="cord"/><clock/>)"),
        Nothing,
        {mjCNSTR_LIMIT_TENDON}}},
      {"Frame, inertial, camera and subtree sensors",
       {Actuators(R"(<motor joint="elbow"/>)") +
        Sensors(
            EveryFrameSensor() +
            R"(<accelerometer site="side"/><gyro site="side"/><velocimeter site="hand"/><magnetometer site="hand"/>
          <camprojection site="hand" camera="eye"/><subtreecom body="upper"/><subtreelinvel body="world"/>
          <subtreeangmom body="upper"/><subtreeangmom body="world"/><insidesite site="goal" objtype="body" objname="loose"/>)")}},
      {"Force, torque, touch and energy sensors",
       {Defaults(R"(<joint stiffness="3 1 2"/><tendon stiffness="4"/>)") +
            pile + Actuators(R"(<motor joint="elbow"/>)") +
            R"(<equality><weld body1="side" body2="loose"/><connect site1="hand" site2="goal" solref="0.3 1"/></equality>)" +
            Sensors(
                R"(<force site="upper"/><torque site="upper"/><torque site="hand"/><force site="crate"/><torque site="crate"/>
                       <touch site="crate"/><e_potential/><e_kinetic/>)"),
        [](const Scene& scene) {
          AddTendonArmature(scene);
          std::fill_n(scene.d()->xfrc_applied, 6 * scene.m()->nbody, 0.5);
        },
        {mjCNSTR_CONTACT_PYRAMIDAL}}},
      {"Range finders on sites, giving distance",
       {R"(<worldbody><body pos="0.6 0.2 0.2"><freejoint/><geom size="0.4"/></body></worldbody>)" +
            Sensors(R"(<rangefinder site="loose"/>)"),
        [](const Scene& scene) {
          mj_forward(scene.m(), scene.d());
          EXPECT_GT(scene.d()->sensordata[0], 0);
        }}},
      {"Geom distance, normal and fromto sensors",
       {Sensors(
           R"(<distance geom1="side" geom2="lower" cutoff="9"/><normal geom1="side" geom2="lower" cutoff="9"/>
                   <fromto geom1="side" geom2="lower" cutoff="9"/>)")}},
      {"Contact sensors",
       {pile +
        Sensors(
            R"(<contact body1="crate" data="force torque pos" reduce="netforce"/>)")}},
      {"Other range finders",
       {pile + Sensors(R"(<rangefinder site="loose" data="point"/>)")}},
      {"Sensors on cameras that track or aim",
       {R"(<worldbody><camera name="aim" mode="targetbody" target="lower" pos="1 1 1"/></worldbody>)" +
        Sensors(R"(<framequat objtype="camera" objname="aim"/>)")}},
      {"User sensors",
       {Sensors(R"(<user dim="1" needstage="acc"/>)"),
        [](const Scene&) {
          mjcb_sensor = [](const mjModel*, mjData* d, int) {
            d->sensordata[0] = d->qacc[0] * d->xpos[9];
          };
        }}},
      {"Passive-force callbacks",
       {"",
        [](const Scene&) {
          mjcb_passive = [](const mjModel*, mjData* d) {
            d->qfrc_passive[3] -= d->xpos[11] * d->qvel[2];
          };
        }}},
      {"Actuator callbacks",
       {Actuators(
            R"(<general joint="elbow" dyntype="user" gaintype="user"/><position joint="reach" kv="1"/>)"),
        [](const Scene&) {
          mjcb_act_dyn = [](const mjModel*, const mjData* d, int) {
            return d->ctrl[0] * d->qvel[1] - d->act[0];
          };
          mjcb_act_gain = [](const mjModel*, const mjData* d, int) {
            return 2 + d->site_xpos[12];
          };
        }}},
      {"Callbacks that write the state or an input",
       {"",
        [](const Scene&) {
          mjcb_passive = [](const mjModel*, mjData* d) {
            d->xfrc_applied[8] = -d->xpos[11] * d->qvel[2];
          };
        }}},
      {"The noslip solver",
       {Defaults(R"(<joint frictionloss="0.1"/>)") + pile +
        R"(<option noslip_iterations="3" noslip_tolerance="0"/>)"}},
      {"The diagexact flag, while constraints act",
       {limits + R"(<option><flag diagexact="enable"/></option>)"}},
      {"Flexes under MuJoCo's own laws",
       {R"(<worldbody><flexcomp name="rope" type="grid" count="2 1 1" spacing="0.3 1 1" pos="3 0 0" dim="1"><edge stiffness="9"/></flexcomp></worldbody>)"}},
      {"Actuator and sensor delays",
       {Actuators(
           R"(<motor name="late" joint="elbow" delay="0.01" nsample="9"/>)")}}};
}

Scene SceneOf(const Feature& feature, int integrator) {
  Scene scene =
      Scene::FromXml(absl::StrCat("<mujoco><worldbody>", kBodies,
                                  "</worldbody>", feature.xml, "</mujoco>"));
  scene.m()->opt.integrator = integrator;
  std::mt19937 random(1);
  Randomize(scene, random, 0.01);
  std::uniform_real_distribution<double> uniform(-0.4, 0.4);
  for (double& rate : std::span(scene.d()->qvel, scene.m()->nv))
    rate = uniform(random);
  for (double& ctrl : std::span(scene.d()->ctrl, scene.m()->nu))
    ctrl = uniform(random);
  feature.prepare(scene);
  return scene;
}

}  // namespace mjgrad::testing
