// <contact> sensors, against differences of MuJoCo's own steps.

#include <mujoco/mujoco.h>

#include <random>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// A tilted crate on the floor, with a ball and a hinged rod on top.
Scene SensedCrate(const std::string& options, const std::string& sensors) {
  return Scene::FromXml(
      absl::StrCat("<mujoco>", options,
                   R"(<worldbody><geom name="floor" type="plane" size="1 1 1"/>
      <site name="zone" type="box" size="0.09 0.2 0.02" pos="0.08 0 0" euler="0 0 10"/>
      <body name="crate" pos="0 0 0.046" euler="0.5 1 0"><freejoint/>
        <geom name="crate" type="box" size="0.1 0.07 0.05" condim="6"/>
        <body name="lid" pos="0.3 0 0"><joint name="lid" axis="0 1 0"/>
          <geom type="capsule" size="0.05 0.04" euler="88 0 0" pos="0.05 0 0" condim="4"/></body></body>
      <body name="ball" pos="0.02 0.01 0.124"><freejoint/><geom name="ball" size="0.03"/></body></worldbody>
      <actuator><motor joint="lid"/></actuator><sensor>)",
                   sensors, "</sensor></mujoco>"));
}

TEST(ContactSensors, MatchDifferencesForEverySelectionAndReduction) {
  std::string sensors;
  for (const char* selection :
       {"", R"(geom1="crate")", R"(body2="crate")", R"(site="zone")",
        R"(subtree1="crate" geom2="floor")", R"(body1="ball" body2="crate")",
        R"(site="zone" body2="crate" cutoff="0.01")"}) {
    for (const char* reduce : {"none", "mindist", "maxforce", "netforce"}) {
      absl::StrAppend(
          &sensors, "<contact ", selection, R"( num="3" reduce=")", reduce,
          R"(" data="found force torque dist pos normal tangent"/>)");
    }
  }
  sensors += R"(<contact body1="ball" data="dist"/>)";
  for (const char* options :
       {"", R"(<option cone="elliptic"/>)",
        R"(<option noslip_iterations="3"/>)",
        R"(<default><geom adhesion="2" gap="0.01"/></default>)"}) {
    SCOPED_TRACE(options);
    const Scene scene = SensedCrate(options, sensors);
    std::mt19937 random(2);
    std::uniform_real_distribution<double> uniform(-0.05, 0.05);
    for (double& rate : std::span(scene.d()->qvel, scene.m()->nv))
      rate = uniform(random);
    mj_forward(scene.m(), scene.d());
    ASSERT_EQ(scene.d()->ncon, 7);
    EXPECT_TRUE(MatchesDifferences(scene));
  }
}

TEST(ContactSensors, NoteContactsThatTieForTheirRank) {
  const Scene scene = SensedCrate(
      "",
      R"(<contact name="deepest" geom1="floor" geom2="crate" data="pos" reduce="mindist"/>)");
  EXPECT_FALSE(Differentiate(scene).report.Has(Note::Kind::kKink));
  mju_unit4(scene.d()->qpos + 3);
  EXPECT_NE(Differentiate(scene).report.ToString().find("'deepest' ranks"),
            std::string::npos);
}

}  // namespace
}  // namespace mjgrad::testing
