// Compiler options under which a second compilation differs from the first.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/spec_index.h"
#include "tests/parameters/fixtures.h"

namespace mjgrad::testing {
namespace {

using parameters::ModelPtr;
using parameters::SpecPtr;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// Static bodies with and without mass, on the world, on an arm and on free
// bodies.
constexpr const char* kAssembly = R"(<mujoco><size memory="1M"/>
  <compiler OPTIONS/>
  <asset><material name="paint"/>
    <mesh name="wedge" vertex="0 0 0 .1 0 0 0 .08 0 0 0 .05"/>
    <mesh name="fitted" vertex="0 0 0 .1 0 0 0 .07 0 0 0 .04"/></asset>
  <default><geom contype="1" conaffinity="0"/></default>
  <worldbody><body name="base" pos="0 0 1" euler="0 0 20"><geom size=".1"/>
    <body name="arm" pos=".1 0 0">
      <joint name="hinge" axis="0 1 0" damping=".1"/>
      <geom name="arm" type="capsule" fromto="0 0 0 .3 0 0" size=".02" mass=".5"/>
      <body name="tool" pos=".3 0 0" euler="10 20 30">
        <geom name="tool" type="box" size=".02 .03 .04" pos=".01 0 0"/>
        <geom type="capsule" fromto="0 0 0 0 .1 0" size=".01" material="paint"/>
        <geom type="mesh" mesh="wedge" euler="5 0 0"/>
        <site name="tip" pos="0 0 .1"/><camera pos="0 .1 0"/><light pos="0 .1 0"/>
        <body name="marker" pos="0 0 .2"/>
        <body name="knuckle" pos="0 .05 0"><joint axis="1 0 0" armature=".01"/>
          <body name="finger" pos="0 .1 0">
            <inertial pos="0 .02 0" mass=".1" diaginertia="1e-4 2e-4 2e-4"/>
            <body pos=".1 0 0"><geom name="nail" size=".01"/></body>
          </body>
        </body>
      </body>
    </body></body>
    <body name="crate" pos="1 0 1"><freejoint/><site pos=".1 0 0"/>
      <geom name="crate" type="box" size=".1 .2 .3" pos=".1 0 0" euler="10 20 30"/>
      <geom size=".05" pos="0 .3 0" contype="0"/><light pos="0 .1 0"/>
      <geom type="box" mesh="fitted" pos="0 0 .4"/></body>
    <body pos="2 0 1"><freejoint/><geom size=".1" pos=".1 0 0"/>
      <body pos="0 .2 0"><site/></body></body>
  </worldbody>
  <sensor><framepos objtype="site" objname="tip"/>
    <framepos objtype="body" objname="marker"/></sensor></mujoco>)";

constexpr const char* kUrdf = R"(<robot name="robot"><link name="base"/>
  <joint name="hinge" type="continuous"><parent link="base"/><child link="arm"/>
    <axis xyz="0 1 0"/><dynamics damping=".1"/></joint>
  <link name="arm"><inertial><origin xyz=".15 0 0"/><mass value=".5"/>
    <inertia ixx=".001" iyy=".004" izz=".004" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="fixed" type="fixed"><parent link="arm"/><child link="tool"/>
    <origin xyz=".3 0 0"/></joint>
  <link name="tool"><inertial><mass value=".2"/>
    <inertia ixx=".001" iyy=".001" izz=".001" ixy="0" ixz="0" iyz="0"/></inertial></link>
</robot>)";

std::string Assembly(const std::string& options) {
  return absl::StrReplaceAll(kAssembly, {{"OPTIONS", options}});
}

ModelPtr FirstModel(const std::string& xml) {
  return ModelPtr(mj_compile(Parse(xml).get(), nullptr));
}

// Bounding volumes are left out: fusing builds them differently.
void ExpectSameBodies(const mjModel* a, const mjModel* b,
                      double tolerance = 1e-9) {
  ASSERT_NE(a, nullptr);
  ASSERT_NE(b, nullptr);
  mjModel first = *a;
  first.nbvh = 0;
  ExpectSameModel(&first, b, tolerance);
}

void ExpectFaithful(const std::string& xml, const Names& names) {
  SCOPED_TRACE(names[0]);
  const ModelPtr first = FirstModel(xml);
  const SpecPtr spec = Parse(xml);
  Parameters parameters;
  Require(parameters.Select(spec.get(), names));
  ExpectSameBodies(first.get(), parameters.model());
  Require(parameters.SetCoordinates(Vector(parameters.size(), 0.1)));
  for (int repeat = 0; repeat < 2; ++repeat) {
    Require(parameters.WriteTo(spec.get()));
    ExpectSameBodies(parameters.model(),
                     ModelPtr(mj_compile(spec.get(), nullptr)).get());
  }
  Require(parameters.SetCoordinates(Vector(parameters.size())));
  ExpectSameBodies(first.get(), parameters.model());
}

TEST(CompilerOptionsTest, EveryCombinationGivesTheFirstModel) {
  const Names options = {" fusestatic='true'", " discardvisual='true'",
                         " alignfree='true'", " settotalmass='7'",
                         " inertiafromgeom='true'"};
  for (int chosen = 0; chosen < 1 << options.size(); ++chosen) {
    std::string text = "balanceinertia='true' fitaabb='true'";
    for (int k = 0; k < std::ssize(options); ++k) {
      if ((chosen >> k & 1) != 0) text += options[k];
    }
    SCOPED_TRACE(text);
    ExpectFaithful(Assembly(text), {"joint/hinge/damping"});
    ExpectFaithful(Assembly(text),
                   {"body/arm/mass", "body/crate/mass", "body/knuckle/pos"});
  }
}

TEST(CompilerOptionsTest, AUrdfKeepsTheMassOfItsFixedLinks) {
  ExpectFaithful(kUrdf, {"joint/hinge/damping"});
  const Parameters parameters =
      Select(kUrdf, {"body/arm/mass", "body/arm/com.x"});
  EXPECT_THAT(Vector(parameters.values().begin(), parameters.values().end()),
              Pointwise(DoubleNear(1e-12), {0.7, 0.135 / 0.7}));
}

// Such a spec no longer says what its masses were, or which geoms gave them.
TEST(CompilerOptionsTest, RefusesASpecThatCompilingHasPruned) {
  const Names names = {"joint/hinge/damping"};
  for (const std::string& xml :
       {std::string(kUrdf), Assembly("fusestatic='true'"),
        Assembly("discardvisual='true'")}) {
    const SpecPtr spec = Parse(xml);
    Parameters parameters;
    Require(parameters.Select(spec.get(), names));
    mj_deleteModel(mj_compile(spec.get(), nullptr));
    const SpecPtr copy(mj_copySpec(spec.get()));
    for (mjSpec* pruned : {spec.get(), copy.get()}) {
      EXPECT_THAT(Parameters().Select(pruned, names).message(),
                  HasSubstr("pass one that has not been compiled"));
      EXPECT_THAT(parameters.WriteTo(pruned).message(),
                  HasSubstr("pass one that has not been compiled"));
    }
  }
}

TEST(CompilerOptionsTest, AWrittenSpecCanBeEditedAndSelectedAgain) {
  const Names names = {"joint/hinge/damping"};
  const SpecPtr spec = Parse(kUrdf);
  Require(Select(kUrdf, names).WriteTo(spec.get()));
  mjs_findBody(spec.get(), "arm")->pos[2] = 2;
  Parameters parameters;
  Require(parameters.Select(spec.get(), names));
  EXPECT_NEAR(parameters.model()->body_mass[1], 0.7, 1e-12);
  EXPECT_EQ(parameters.model()->body_pos[5], 2);
}

TEST(CompilerOptionsTest, FusedPosesAndSizesMeanWhatTheTextSays) {
  const std::string xml = Assembly("fusestatic='true'");
  const Parameters parameters =
      Select(xml, {"geom/tool/pos.x=.02", "geom/tool/size.2=.05",
                   "body/knuckle/pos.y=.06"});
  const ModelPtr edited = FirstModel(absl::StrReplaceAll(
      xml, {{R"(.04" pos=".01)", R"(.05" pos=".02)"}, {"0 .05 0", "0 .06 0"}}));
  const mjModel* m = parameters.model();
  for (const auto array : {&mjModel::body_pos, &mjModel::geom_pos}) {
    EXPECT_THAT(
        Vector(m->*array, m->*array + 12),
        Pointwise(DoubleNear(1e-12),
                  Vector(edited.get()->*array, edited.get()->*array + 12)));
  }
  EXPECT_NEAR(m->body_mass[1], edited->body_mass[1], 1e-12);
  EXPECT_LT(mju_dist3(m->body_ipos + 3, edited->body_ipos + 3), 1e-12);
  ExpectExact(xml, {"body/arm/mass", "body/arm/com.x", "body/knuckle/pos"});
}

TEST(CompilerOptionsTest, RefusesFramesInFusedBodies) {
  const std::string xml = absl::StrReplaceAll(
      Assembly("fusestatic='true'"),
      {{R"(<site name="tip" pos="0 0 .1"/>)",
        R"(<frame pos="0 .1 0" euler="0 9 0"><site name="tip" pos="0 0 .1"/></frame>)"}});
  EXPECT_THAT(SelectError(xml, {"joint/hinge/damping"}),
              HasSubstr("a static body holds a <frame>"));
  const SpecPtr spec = Parse(xml);
  mj_deleteModel(mj_compile(spec.get(), nullptr));
  EXPECT_THAT(Parameters().Select(spec.get(), Names{"body/arm/mass"}).message(),
              HasSubstr("pass one that has not been compiled"));
}

TEST(CompilerOptionsTest, AFusedBodyMayLieInAFrame) {
  ExpectFaithful(R"(<mujoco><compiler fusestatic="true"/><worldbody>
    <body><joint name="hinge" damping=".1"/><geom size=".1"/>
      <frame pos="0 .1 0" euler="0 9 0"><body pos=".3 0 0"><geom size=".05"/></body></frame>
    </body></worldbody></mujoco>)",
                 {"joint/hinge/damping"});
}

TEST(CompilerOptionsTest, RefusesAModelThatItWouldChange) {
  EXPECT_THAT(SelectError(Assembly("fusestatic='true'"), {"geom/nail/size"}),
              HasSubstr("would not follow"));
  EXPECT_THAT(
      SelectError(Assembly("discardvisual='true'"), {"geom/crate/size"}),
      HasSubstr("would not follow"));
  EXPECT_THAT(
      SelectError(absl::StrReplaceAll(Assembly(""),
                                      {{"objname=\"tip", "objname=\"top"}}),
                  {"body/arm/mass"}),
      HasSubstr("<sensor> element names something"));
  // The overridden <inertial> would come back, since its mass and COM agree.
  EXPECT_THAT(
      SelectError(R"(<mujoco><compiler inertiafromgeom="true"/><worldbody>
    <body name="a"><freejoint/><geom size=".1"/></body>
    <body><freejoint/><geom size=".1" mass="1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body>
  </worldbody></mujoco>)",
                  {"body/a/mass"}),
      HasSubstr("with its own values changes"));
}

}  // namespace
}  // namespace mjgrad::testing
