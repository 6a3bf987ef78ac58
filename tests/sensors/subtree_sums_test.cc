#include <mujoco/mujoco.h>

#include <random>
#include <string>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tests/sensors/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

TEST(SubtreeSums, AreRightForBranchesWeldedBodiesAndSeveralTrees) {
  std::string sensors = "<e_potential/>";
  for (const char* body : {"world", "root", "limb", "welded", "other"}) {
    sensors += absl::StrReplaceAll(
        R"(<subtreecom body="$"/><subtreelinvel body="$"/><subtreeangmom body="$"/>)",
        {{"$", body}});
  }
  const Scene scene = Scene::FromXml(
      R"(<mujoco><default><geom type="box" size="0.1 0.2 0.15" pos="0.1 0 0.2" contype="0"/>
    <joint pos="0.1 0.2 0" axis="1 2 3" armature="1"/></default>
    <worldbody><body name="root"><freejoint/><geom/>
      <body name="limb" pos="0.5 0 0"><joint/><joint type="ball"/><joint type="slide"/><geom/>
        <body name="welded" pos="0 0.4 0"><geom/><body pos="0.2 0 0"><joint/><geom/></body></body></body>
      <body pos="0 0 0.6"><joint type="slide"/><geom/></body></body>
      <body pos="0 2 0"><geom/><body name="other" pos="0.3 0 0"><joint/><geom/></body></body></worldbody>
    <sensor>)" +
      sensors + "</sensor></mujoco>");
  std::mt19937 random(2);
  Randomize(scene, random, 1);
  const Jacobians ours = Differentiate(scene);
  EXPECT_TRUE(ours.report.analytic());
  EXPECT_LT(RowError(ours, CentralDifferences(scene, mj_step, 1e-4), 0,
                     scene.m()->nsensordata),
            1e-8);
}

}  // namespace
}  // namespace mjgrad::testing
