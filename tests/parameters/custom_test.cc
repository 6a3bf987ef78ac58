// Parameters that a function writes into the spec.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "mjgrad/parameters.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "plugin/parameters/spec_index.h"
#include "tests/parameters/fixtures.h"

namespace mjgrad::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// An arm at its limit, with a rope, in a fluid; and a puck that slides and
// spins.
constexpr const char* kWorkshop = R"(<mujoco><size memory="300K"/>
  <option integrator="implicitfast" density="30" viscosity="0.1" cone="elliptic"/>
  <worldbody><geom name="floor" type="plane" size="1 1 1" friction="0.2 0.001 0.0001"/>
    <site name="hook" pos="0.1 0.2 1.4"/>
    <body name="upper" pos="0 0 1" euler="10 20 0">
      <joint name="shoulder" axis="0 1 0.3" damping="0.3" armature="0.02"/>
      <geom name="upper" type="capsule" fromto="0 0 0 0.3 0.05 0" size="0.04" fluidshape="ellipsoid"/>
      <geom name="motor" size="0.05" pos="0.02 0 0.03"/>
      <body name="lower" pos="0.3 0.05 0">
        <joint name="elbow" axis="0 1 0.2" damping="0.2" range="-10 10"/>
        <geom name="lower" type="box" size="0.1 0.03 0.02" pos="0.1 0 0"/>
        <site name="wrist" pos="0.25 0 0.02"/>
    </body></body>
    <body name="puck" pos="1 0 0.09" euler="1 2 20"><freejoint name="puck"/>
      <geom name="puck" type="box" size="0.15 0.12 0.1" condim="6" friction="0.5 0.02 0.01"
            solimp="0.8 0.95 0.03 0.4 2.5" margin="0.001"/><site name="imu"/></body>
  </worldbody>
  <tendon><spatial name="rope" stiffness="30"><site site="hook"/><site site="wrist"/></spatial></tendon>
  <equality><joint name="gears" joint1="elbow" joint2="shoulder" polycoef="0 0.5 0.1" solref="0.1 1"/>
    <connect name="pin" body1="lower" anchor="0.1 0 0" solref="0.2 1"/></equality>
  <actuator><general name="drive" joint="shoulder" dyntype="filter" dynprm="0.05" gaintype="affine"
    gainprm="2 0.3 -0.4" biastype="affine" biasprm="0.1 -1 -0.2"/></actuator>
  <sensor><accelerometer site="imu"/><accelerometer site="wrist"/></sensor>
  <keyframe><key qvel="1 2 0.3 0.1 -0.2 0.5 0.7 1" ctrl="0.7" act="0.4"
    qpos="0.1 0.2 1 0 0.09 0.985 0.006 0.019 0.173"/></keyframe></mujoco>)";

using Edit = std::function<void(mjSpec*, double)>;

mjsBody* Body(mjSpec* spec, const char* name) {
  return mjs_findBody(spec, name);
}
mjsGeom* Geom(mjSpec* spec, const char* name) {
  return mjs_asGeom(mjs_findElement(spec, mjOBJ_GEOM, name));
}
mjsJoint* Joint(mjSpec* spec, const char* name) {
  return mjs_asJoint(mjs_findElement(spec, mjOBJ_JOINT, name));
}
mjsEquality* Equality(mjSpec* spec, const char* name) {
  return mjs_asEquality(mjs_findElement(spec, mjOBJ_EQUALITY, name));
}
mjsActuator* Drive(mjSpec* spec) {
  return mjs_asActuator(mjs_findElement(spec, mjOBJ_ACTUATOR, "drive"));
}

parameters::SpecPtr Edited(const std::string& xml, const Edit& edit, double x) {
  parameters::SpecPtr spec = Parse(xml);
  edit(spec.get(), x);
  return spec;
}

// One number, named "x", which starts at 1.
CustomParameters Custom(const Edit& edit, const std::string& xml = kWorkshop) {
  return {{{"x", 1}},
          [=, built = std::make_shared<parameters::SpecPtr>()](
              std::span<const double> values, const mjSpec*& spec) {
            *built = Edited(xml, edit, values[0]);
            spec = built->get();
            return Status();
          }};
}

Parameters SelectCustom(const CustomParameters& custom,
                        const Names& names = {"x"}) {
  Parameters parameters;
  Require(parameters.SelectCustom(custom, names));
  return parameters;
}

// The forearm's length also places its geom and its site.
void Lengthen(mjSpec* spec, double x) {
  Geom(spec, "lower")->size[0] = Geom(spec, "lower")->pos[0] = 0.1 * x;
  mjs_asSite(mjs_findElement(spec, mjOBJ_SITE, "wrist"))->pos[0] = 0.25 * x;
}

struct Case {
  std::string name;
  Edit edit;
  std::string differenced;  // What the report names, or "" if it is analytic.
};

class CustomEditTest : public ::testing::TestWithParam<Case> {};

TEST_P(CustomEditTest, MatchesRecompiling) {
  const Case& each = GetParam();
  const Report report = ExpectRight(SelectCustom(Custom(each.edit)), 5, 0);
  EXPECT_EQ(report.analytic(), each.differenced.empty()) << report.ToString();
  EXPECT_THAT(report.ToString(), HasSubstr(each.differenced));
}

#define MJGRAD_EDIT(statement) [](mjSpec* s, double x) { statement; }

INSTANTIATE_TEST_SUITE_P(
    All, CustomEditTest,
    ::testing::Values(
        Case{"Length", Lengthen},
        Case{"Density", MJGRAD_EDIT(Geom(s, "motor")->density *= x * x)},
        Case{"PlaceOfOneGeomOfTwo",
             MJGRAD_EDIT(Geom(s, "motor")->pos[1] = 0.1 * (x - 1))},
        Case{"ComOfASimpleBody",
             MJGRAD_EDIT(Geom(s, "puck")->pos[0] = 0.1 * (x - 1))},
        Case{"EulerAngle", MJGRAD_EDIT(Body(s, "upper")->alt.euler[1] *= x)},
        Case {
          "SizeAndPlaceOfAFreeBody",
              MJGRAD_EDIT(
                  mju_scl3(Body(s, "puck")->pos, Body(s, "puck")->pos, x);
                  Geom(s, "puck")->size[0] *= x)
        },
        Case{"TorsionalFriction",
             MJGRAD_EDIT(Geom(s, "puck")->friction[1] *= x)},
        Case{"RollingFriction", MJGRAD_EDIT(Geom(s, "puck")->friction[2] *= x)},
        Case{"BluntDrag", MJGRAD_EDIT(Geom(s, "upper")->fluid_coefs[0] *= x)},
        Case{"AngularDrag", MJGRAD_EDIT(Geom(s, "upper")->fluid_coefs[2] *= x)},
        Case{"GainByLength", MJGRAD_EDIT(Drive(s)->gainprm[1] *= x)},
        Case{"GainByVelocity", MJGRAD_EDIT(Drive(s)->gainprm[2] *= x)},
        Case{"Filter", MJGRAD_EDIT(Drive(s)->dynprm[0] /= x)},
        Case{"Anchor", MJGRAD_EDIT(Equality(s, "pin")->data[0] *= x)},
        Case{"Axis", MJGRAD_EDIT(Joint(s, "elbow")->axis[2] *= x), "jnt_axis"},
        Case{"Limit", MJGRAD_EDIT(Joint(s, "elbow")->range[1] *= x),
             "jnt_range"},
        Case{"Margin", MJGRAD_EDIT(Geom(s, "puck")->margin *= x), "_margin"},
        Case{"Viscosity", MJGRAD_EDIT(s->option.viscosity *= x),
             "the option viscosity"},
        Case{"Wind", MJGRAD_EDIT(s->option.wind[2] = x), "the option wind"},
        Case{"GearRatio", MJGRAD_EDIT(Equality(s, "gears")->data[1] *= x),
             "eq_data of equality 'gears'"},
        Case{"SpringFromZero",
             MJGRAD_EDIT(Joint(s, "elbow")->stiffness[0] = x - 1),
             "jnt_stiffness of joint 'elbow' from zero"},
        Case {
          "RestPoseOfAFreeSpring",
              MJGRAD_EDIT(Joint(s, "puck")->stiffness[0] = 9;
                          Body(s, "puck")->pos[0] *= x),
              "qpos_spring"
        },
        Case {
          "LengthAndAxis",
              MJGRAD_EDIT(Lengthen(s, x); Joint(s, "elbow")->axis[2] *= x),
              "jnt_axis"
        }),
    [](const auto& info) { return info.param.name; });

// The forearm's inertia, and the geom's other sizes, come from the built spec.
TEST(CustomParameterTest, NamedOnesFollowItAwayFromTheStart) {
  for (const auto& [option, name] :
       {std::pair<std::string, std::string>{"", "body/lower/mass"},
        {"", "geom/lower/size.1"},
        {"<compiler settotalmass='20'/>", "body/lower/mass"}}) {
    const Names names = {name, "x", "joint/elbow/damping"};
    const std::string xml =
        absl::StrReplaceAll(kWorkshop, {{"<size", option + "<size"}});
    Parameters parameters = SelectCustom(Custom(Lengthen, xml), names);
    EXPECT_THAT(parameters.labels(), ::testing::ElementsAreArray(names));
    EXPECT_TRUE(ExpectRight(std::move(parameters), 4, 0.3).analytic());
  }
}

TEST(CustomParameterTest, OnlyItsOwnSlopesAreDifferenced) {
  const Report report = ExpectRight(
      SelectCustom(Custom(MJGRAD_EDIT(Joint(s, "elbow")->axis[2] *= x)),
                   {"body/upper/mass", "x"}),
      4, 0.2);
  ASSERT_EQ(report.notes().size(), 1U) << report.ToString();
  EXPECT_THAT(report.ToString(), HasSubstr("parameter 'x' changes jnt_axis"));
}

TEST(CustomParameterTest, AStepThatFallsBackDifferencesIt) {
  mjcb_passive = [](const mjModel*, mjData* d) {
    d->qfrc_passive[0] -= d->qvel[0];
  };
  const absl::Cleanup reset = [] { mjcb_passive = nullptr; };
  const Report report = ExpectRight(
      SelectCustom(Custom(Lengthen), {"x", "body/upper/mass"}), 3, 0.2);
  EXPECT_THAT(report.ToString(),
              HasSubstr("slopes by parameters were differenced"));
}

TEST(CustomParameterTest, ACornerIsReported) {
  const Report report = ExpectRight(
      SelectCustom(Custom(MJGRAD_EDIT(Joint(s, "elbow")->damping[0] *=
                                      x + std::abs(x - 1.0005) / 2))),
      3, 0);
  EXPECT_THAT(report.ToString(),
              HasSubstr("dof_damping of joint 'elbow' unevenly"));
}

// The cube is simple, until its longest side changes its principal axes' order.
TEST(CustomParameterTest, PrincipalAxesMaySwap) {
  const std::string xml = R"(<mujoco><worldbody><body><freejoint/>
    <geom name="core" type="box" size="0.1 0.1 0.1"/><geom size="0.05"/>
  </body></worldbody></mujoco>)";
  Parameters parameters =
      SelectCustom(Custom(MJGRAD_EDIT(Geom(s, "core")->size[2] *= x), xml));
  for (const double coordinate : {-0.5, 0.5}) {
    Require(parameters.SetCoordinates(Vector{coordinate}));
    EXPECT_DOUBLE_EQ(parameters.model()->geom_size[2], 0.1 * (1 + coordinate));
  }
}

TEST(CustomParameterTest, TheModelIsThatOfEditingAndCompiling) {
  CustomParameters custom = Custom(Lengthen);
  custom.numbers[0].low = 0;
  Parameters parameters = SelectCustom(custom, {"x", "joint/elbow/damping"});
  const mjModel* address = parameters.model();
  Require(parameters.SetCoordinates(Vector{std::log(1.5), std::log(2)}));
  EXPECT_EQ(parameters.model(), address);
  EXPECT_THAT(parameters.values(),
              ElementsAre(::testing::DoubleEq(1.5), ::testing::DoubleEq(0.4)));

  const parameters::SpecPtr by_hand = Edited(kWorkshop, Lengthen, 1.5);
  Joint(by_hand.get(), "elbow")->damping[0] = 0.4;
  const parameters::ModelPtr expected(mj_compile(by_hand.get(), nullptr));
  ExpectSameModel(parameters.model(), expected.get());

  const parameters::SpecPtr written = Edited(kWorkshop, Lengthen, 1.5);
  Require(parameters.WriteTo(written.get()));
  EXPECT_DOUBLE_EQ(Joint(written.get(), "elbow")->damping[0], 0.4);
  EXPECT_FALSE(parameters.WriteTo(Parse(kWorkshop).get()).ok());
}

TEST(CustomParameterTest, AFailedBuildChangesNothing) {
  for (const auto& [edit, message] :
       {std::pair<Edit, std::string>{
            MJGRAD_EDIT(if (x > 2) throw std::runtime_error("too long");
                        Lengthen(s, x)),
            "too long"},
        {MJGRAD_EDIT(Lengthen(s, 2 - x)), "does not compile"},
        {MJGRAD_EDIT(if (x > 2) mjs_addSite(Body(s, "puck"), nullptr)),
         "add or remove"},
        {MJGRAD_EDIT(Body(s, "puck")->gravcomp = x > 2), "ngravcomp"}}) {
    Parameters parameters = SelectCustom(Custom(edit));
    const double mass = parameters.model()->body_mass[2];
    EXPECT_THAT(parameters.SetCoordinates(Vector{3}).message(),
                HasSubstr(message));
    EXPECT_THAT(parameters.values(), ElementsAre(1));
    EXPECT_EQ(parameters.model()->body_mass[2], mass);
  }
}

TEST(CustomParameterTest, BadInputIsNamed) {
  const auto error = [](const CustomParameters& custom,
                        const Names& names = {"x"}) {
    return Parameters().SelectCustom(custom, names).message();
  };
  CustomParameters custom = Custom(Lengthen);
  EXPECT_THAT(error(custom, {"x", "x"}), HasSubstr("repeated"));
  EXPECT_THAT(error({custom.numbers}), HasSubstr("build is empty"));
  EXPECT_THAT(error({{{"x", 1, 1, 2}}, custom.build}),
              HasSubstr("strictly between 1 and 2"));
  EXPECT_THAT(error({{{"x", NAN}}, custom.build}), HasSubstr("not finite"));
  EXPECT_THAT(error({{{"a/b", 1}}, custom.build}), HasSubstr("without /"));
  EXPECT_THAT(error({{{"x", 1}, {"x", 2}}, custom.build}),
              HasSubstr("repeated"));
  EXPECT_THAT(error(Custom(MJGRAD_EDIT(s->option.timestep *= x))),
              HasSubstr("timestep"));
  EXPECT_THAT(error(Custom([calls = 0](mjSpec* s, double x) mutable {
                Lengthen(s, x + 0.01 * ++calls);
              })),
              HasSubstr("different models for the same values"));
  custom.build = [](std::span<const double>, const mjSpec*&) {
    return Status();
  };
  EXPECT_THAT(error(custom), HasSubstr("null"));
}

#undef MJGRAD_EDIT

}  // namespace
}  // namespace mjgrad::testing
