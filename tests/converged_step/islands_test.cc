// Which trees share a clock, and steps with a length for each.

#include "plugin/converged_step/islands.h"

#include <mujoco/mujoco.h>

#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

TEST(Islands, EachKindOfForceJoinsItsTreesAndNoOthers) {
  for (const mjtJacobian jacobian : {mjJAC_DENSE, mjJAC_SPARSE}) {
    const Scene scene = Scene::FromXml(R"(
      <mujoco><default><geom size=".1"/><joint type="slide"/></default><worldbody>
        <geom type="plane" size="9 9 1"/>
        <body pos="0 0 0"><joint name="a"/><geom/></body><body pos="1 0 0"><joint name="b"/><geom/></body>
        <body pos="2 0 0"><joint name="c"/><geom/></body><body pos="3 0 0"><joint name="d"/><geom/></body>
        <body pos="4 0 0"><joint/><geom/></body><body pos="4.1 0 .1"><joint/><geom/></body>
        <body pos="6 0 0"><joint/><geom/><site name="e"/></body><body pos="7 0 0"><joint/><geom/><site name="f"/></body>
        <body pos="8 0 0"><joint name="g"/><geom/></body></worldbody>
      <tendon><fixed><joint joint="a" coef="1"/><joint joint="b" coef="1"/></fixed></tendon>
      <equality><joint joint1="c" joint2="d"/></equality>
      <actuator><position site="e" refsite="f" gear="0 0 1 0 0 0"/>
        <general joint="g" dyntype="filter"/></actuator></mujoco>)");
    scene.m()->opt.jacobian = jacobian;
    mj_forward(scene.m(), scene.d());
    Islands islands;
    islands.Reset(scene.m());
    islands.JoinForces(scene.d());
    islands.JoinContacts(scene.d());
    // The last tree's partner is the clock of the activations.
    for (const int tree : {0, 2, 4, 6, 8})
      EXPECT_EQ(islands.Of(tree), islands.Of(tree + 1)) << tree;
    EXPECT_EQ(islands.count(), 5);
    EXPECT_EQ(islands.largest(), 2);

    mjcb_passive = [](const mjModel*, mjData*) {};
    islands.Reset(scene.m());
    mjcb_passive = nullptr;
    EXPECT_EQ(islands.count(), 1);
  }
}

TEST(Islands, EachTreeEndsWhereAStepOfItsOwnLengthDoes) {
  for (const int integrator :
       {mjINT_EULER, mjINT_IMPLICIT, mjINT_IMPLICITFAST, mjINT_RK4}) {
    SCOPED_TRACE(integrator);
    const Scene scene = Scene::FromXml(R"(
      <mujoco><default><geom type="box" size=".1 .2 .3" contype="0"/></default><worldbody>
        <body><joint name="driven" damping="30"/><geom pos=".1 0 0"/></body>
        <body><joint type="ball" damping="20"/><geom pos=".1 .1 0"/></body>
        <body><freejoint/><geom/></body><body><joint/><geom/></body></worldbody>
      <actuator><position joint="driven" kp="50" kv="9" timeconst=".01"/></actuator></mujoco>)");
    const mjModel* m = scene.m();
    scene.m()->opt.integrator = integrator;
    std::mt19937 random(1);
    Randomize(scene, random, 2);
    ReportWriter reporter;
    Simulator simulator;
    ASSERT_TRUE(simulator.Bind(m, scene.d(), reporter).ok());
    ASSERT_TRUE(simulator.Forward(/*sensors=*/false).ok());
    const std::vector<double> durations = {0.0007, 0.002, 0.0013, 0, 0.0007};
    State together;
    ASSERT_TRUE(simulator.Advance(durations, together).ok());
    for (int tree = 0; tree < m->ntree; ++tree) {
      State alone;
      ASSERT_TRUE(simulator.Advance(durations[tree], alone).ok());
      std::vector<double> difference(TangentSize(m));
      StateDifference(m, alone, together, difference);
      for (int dof = 0; dof < m->nv; ++dof) {
        if (m->dof_treeid[dof] != tree) continue;
        EXPECT_NEAR(difference[dof], 0, 1e-15);
        EXPECT_NEAR(difference[m->nv + dof], 0, 1e-14);
      }
      if (tree == 0) {
        EXPECT_EQ(alone.act, together.act);
      }
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
