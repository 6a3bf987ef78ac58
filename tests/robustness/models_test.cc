// Models with nothing to move, and models that replace each other.

#include "tests/support/models.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/parameters.h"
#include "mjgrad/plugins.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"

namespace mjgrad::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr const char* kScenery = R"(
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="marker" mocap="true"><geom size=".1"/><site name="tip"/></body>
    <body name="post" pos="1 0 0"><geom size=".1"/><site name="top"/></body>
  </worldbody>
  <sensor><framepos objtype="site" objname="tip"/></sensor>)";

constexpr const char* kFilter = R"(
  <actuator><general site="top" dyntype="filter" dynprm=".1"/></actuator>)";

Scene SceneOf(const std::string& content) {
  return Scene::FromXml("<mujoco>" + content + "</mujoco>");
}

TEST(NoDofs, EveryCallSucceeds) {
  const std::string scenery = kScenery;
  for (const std::string& content : {std::string(), scenery, scenery + kFilter,
                                     scenery + kImpactPluginXml}) {
    for (const int integrator :
         {mjINT_EULER, mjINT_RK4, mjINT_IMPLICIT, mjINT_IMPLICITFAST}) {
      const Scene scene = SceneOf(content);
      ASSERT_EQ(scene.m()->nv, 0);
      scene.m()->opt.integrator = integrator;
      Workspace workspace;
      for (const EntryPoint& entry : EntryPoints()) {
        // Without a state, knots cannot be counted.
        if (entry.name == std::string("TransitionBatch") && scene.m()->na == 0)
          continue;
        EXPECT_EQ(entry.Run(scene.m(), scene.d(), workspace).error, "")
            << entry.name << ", integrator " << integrator << content;
      }
      scene.Step();
    }
  }
}

TEST(NoDofs, ActivationsAndMocapBodiesKeepTheirDerivatives) {
  const Scene scene = SceneOf(std::string(kScenery) + kFilter);
  std::vector<double> a(1), b(1), by_mocap(18);
  Workspace workspace;
  ASSERT_EQ(
      Transition(scene.m(), scene.d(), {},
                 {.A = a, .B = b, .sensors_by = {.mocap = by_mocap}}, workspace)
          .message(),
      "");
  // act' = act + h (ctrl − act) / τ.
  EXPECT_NEAR(a[0], 1 - 0.002 / 0.1, 1e-14);
  EXPECT_NEAR(b[0], 0.002 / 0.1, 1e-14);
  EXPECT_THAT(by_mocap, ElementsAre(1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1,
                                    0, 0, 0));
}

TEST(NoDofs, ParametersAndThePluginWork) {
  const std::string xml = std::string("<mujoco>") + kScenery + R"(
    <sensor><framepos objtype="site" objname="top"/></sensor></mujoco>)";
  mjSpec* spec = mj_parseXMLString(xml.c_str(), nullptr, nullptr, 0);
  EXPECT_EQ(AttachImpactPlugin(spec).message(), "");
  Parameters parameters;
  const Status selected =
      parameters.Select(spec, std::array<std::string, 1>{"body/post/pos"});
  mj_deleteSpec(spec);
  ASSERT_EQ(selected.message(), "");
  const Scene scene(mj_copyModel(nullptr, parameters.model()));

  std::vector<double> slopes(2 * 6 * 3);
  RolloutResult result = {.jacobians = {.sensors_by_parameters = slopes}};
  Workspace workspace;
  ASSERT_EQ(Rollout(parameters.model(), scene.d(),
                    {.steps = 1, .parameters = &parameters}, result, workspace)
                .message(),
            "");
  // The last sensor reads the parameter itself.
  const auto expected = parameters.values_by_coordinates();
  EXPECT_THAT(std::vector(slopes.end() - 9, slopes.end()),
              Pointwise(DoubleNear(1e-9),
                        std::vector(expected.begin(), expected.end())));
  EXPECT_EQ(AddQposGradient(scene.m(), {}, {}, {}).message(), "");
}

// Pairs with equal sizes are the hard case: nothing cheap tells them apart.
TEST(ReplacedModel, AtTheSameAddressGivesTheFreshResult) {
  const std::string pendulum = R"(
    <joint axis="0 1 0"/><geom size=".1" pos=".3 0 0" contype="0"/>)";
  const std::string body = "<body pos='0 0 1'>" + pendulum;
  const std::string impact = kImpactPluginXml;
  std::string livelier = impact;
  livelier.replace(livelier.find("0.5"), 3, "0.9");
  const std::vector<std::string> extras = {
      "",
      "<option gravity='1 0 -5' cone='elliptic'/>",
      "<worldbody>" + body + body + "</body></body>" + body +
          "</body></worldbody>",
      "<worldbody>" + body + "</body>" + body + body +
          "</body></body></worldbody>",
      impact,
      livelier,
      ""};

  mjModel address;
  Workspace workspace;
  std::vector<double> last;
  for (const std::string& extra : extras) {
    const Scene scene = BusyScene(extra);  // Freed before the next is loaded.
    address = *scene.m();
    std::vector<double> all;
    for (const EntryPoint& entry : EntryPoints()) {
      const Outcome outcome = entry.Run(&address, scene.d(), workspace);
      EXPECT_EQ(outcome.error, "") << entry.name;
      EXPECT_TRUE(outcome == entry.RunFresh(scene.m(), scene.d()))
          << entry.name << extra;
      all.insert(all.end(), outcome.values.begin(), outcome.values.end());
    }
    EXPECT_TRUE(all != std::exchange(last, all)) << extra;
  }
}

TEST(ReplacedModel, OutlivedByItsWorkspaceEvenWithPlugins) {
  Workspace workspace;
  for (const char* name : {"soft_finger", "bounce", "soft_finger"}) {
    const Scene scene =
        Scene::FromFile(SourcePath(std::string("models/") + name + ".xml"));
    const EntryPoint& product = *std::ranges::find(
        EntryPoints(), std::string("TransitionVjp"), &EntryPoint::name);
    const Outcome outcome = product.Run(scene.m(), scene.d(), workspace);
    EXPECT_EQ(outcome.error, "");
    EXPECT_TRUE(outcome == product.RunFresh(scene.m(), scene.d())) << name;
  }
}

}  // namespace
}  // namespace mjgrad::testing
