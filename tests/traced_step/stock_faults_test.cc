// The places where mjd_transitionFD is wrong, each with its right value.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// A unit mass on a slide.
Scene Slider(const std::string& option, const std::string& joint,
             const std::string& rest = "") {
  return Scene::FromXml(absl::StrFormat(
      R"(<mujoco><option timestep="0.01" gravity="0 0 0" %s</option><worldbody><body><joint name="x" type="slide" %s/>
         <geom size="0.1" mass="1"/></body></worldbody>%s</mujoco>)",
      option, joint, rest));
}

Scene RestingBox(const std::string& option) {
  Scene scene = Scene::FromXml(absl::StrFormat(
      R"(<mujoco>%s<worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 0.1"><freejoint/>
         <geom type="box" size="0.1 0.12 0.1"/></body></worldbody></mujoco>)",
      option));
  scene.Step(500);
  return scene;
}

// Both the analytic derivative and the reference must have it right.
void ForBothMethods(const Scene& scene,
                    const std::function<void(const Jacobians&)>& expect) {
  const Jacobians analytic = Differentiate(scene);
  EXPECT_TRUE(analytic.report.analytic());
  expect(analytic);
  Workspace workspace;
  Jacobians reference(scene.m());
  ASSERT_TRUE(TransitionByDifferences(scene.m(), scene.d(), {},
                                      reference.spans(), workspace)
                  .ok());
  expect(reference);
}

TEST(StockFaults, TheSignOfD) {
  const Scene scene = Slider(
      ">", "", R"(<actuator><general name="a" joint="x" gainprm="3"/></actuator>
                                         <sensor><actuatorfrc actuator="a"/></sensor>)");
  ForBothMethods(scene,
                 [](const Jacobians& j) { EXPECT_NEAR(j.D[0], 3, 1e-8); });
}

TEST(StockFaults, PolynomialDampingUnderEuler) {
  const Scene scene = Slider(">", R"(damping="1 20 5")");
  scene.d()->qvel[0] = 2;
  ForBothMethods(scene, [](const Jacobians& j) {
    EXPECT_NEAR(j.a(1, 1), 0.624989, 1e-6);
  });
}

TEST(StockFaults, ADamperActuatorChangesTheImplicitMatrix) {
  for (const char* option :
       {R"(integrator="implicit">)", R"(integrator="implicitfast">)"}) {
    const Scene scene = Slider(
        option, "",
        R"(<actuator><damper joint="x" kv="100" ctrlrange="0 1"/></actuator>)");
    scene.d()->qvel[0] = 2;
    scene.d()->ctrl[0] = 0.5;
    // v' = v / (1 + h kv u).
    ForBothMethods(scene, [](const Jacobians& j) {
      EXPECT_NEAR(j.b(1, 0), -2 / (1.5 * 1.5), 1e-8);
    });
  }
}

TEST(StockFaults, ControlsAtAndBeyondTheirRange) {
  const std::string motor =
      R"(<actuator><motor joint="x" ctrlrange="-1 1"/></actuator>)";
  for (const bool clamped : {true, false}) {
    for (const double ctrl : {-1.0, 1.0, 1.5}) {
      const Scene scene =
          Slider(clamped ? ">" : R"(><flag clampctrl="disable"/>)", "", motor);
      scene.d()->ctrl[0] = ctrl;
      ForBothMethods(scene, [&](const Jacobians& j) {
        EXPECT_NEAR(j.b(1, 0), clamped && ctrl > 1 ? 0 : 0.01, 1e-10);
      });
    }
  }
}

TEST(StockFaults, ASleepingBoxIsDifferentiatedAsIfAwakeAndStaysAsleep) {
  const Scene scene = RestingBox(R"(<option><flag sleep="enable"/></option>)");
  ASSERT_GE(scene.d()->tree_asleep[0], 0);
  const Jacobians oracle = CentralDifferences(scene);
  ForBothMethods(scene, [&](const Jacobians& j) {
    EXPECT_LT(RelativeError(j, oracle), 1e-6);
  });
  EXPECT_THAT(Differentiate(scene).report.ToString(),
              ::testing::HasSubstr("awake"));
  scene.Step();
  EXPECT_GE(scene.d()->tree_asleep[0], 0);
}

TEST(StockFaults, RungeKutta) {
  // For a spring, one step is the exponential's series to fourth order.
  const Scene scene = Slider(R"(integrator="RK4">)", R"(stiffness="400")");
  const double x = 0.2;
  ForBothMethods(scene, [&](const Jacobians& j) {
    EXPECT_NEAR(j.a(0, 0), 1 - x * x / 2 + x * x * x * x / 24, 1e-9);
  });
}

TEST(StockFaults, UnconvergedSolversGiveTheConvergedStep) {
  for (const char* option : {R"(<option solver="CG"/>)",
                             R"(<option iterations="1" ls_iterations="1"/>)"}) {
    const Scene scene = RestingBox(option);
    std::ranges::copy(std::array{0.3, 0.1, -0.05, 0.2, 0.1, 1.0},
                      scene.d()->qvel);
    ASSERT_GT(
        CountRows(scene, mjCNSTR_CONTACT_PYRAMIDAL, mjCNSTRSTATE_SATISFIED), 0);
    const Jacobians oracle = CentralDifferences(scene);
    ForBothMethods(scene, [&](const Jacobians& j) {
      EXPECT_LT(RelativeError(j, oracle), 1e-6);
    });
    EXPECT_LT(Differentiate(scene).report.solver_residual(), 1e-12);
  }
}

TEST(StockFaults, AContactAtZeroDistanceIsOneSidedAndReported) {
  const Scene scene = RestingBox("");
  mj_resetData(scene.m(), scene.d());
  const Jacobians slopes = Differentiate(scene);
  EXPECT_EQ(slopes.a(2, 2), 1);
  EXPECT_EQ(slopes.a(8, 2), 0);
  EXPECT_THAT(slopes.report.ToString(), ::testing::HasSubstr("zero distance"));
}

}  // namespace
}  // namespace mjgrad::testing
