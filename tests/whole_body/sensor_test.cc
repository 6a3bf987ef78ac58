// The sensor plugin mjgrad.jacobian_rate.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <span>
#include <string>

#include "mjgrad/whole_body.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "tests/support/models.h"
#include "tests/whole_body/fixtures.h"

namespace mjgrad::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Scene WithSensors(const std::string& sensors,
                  const std::string& sleep = "disable") {
  return Scene::FromXml(R"(<mujoco>
    <extension><plugin plugin="mjgrad.jacobian_rate">
      <instance name="shared"/></plugin></extension>
    <option gravity="0 0 0"><flag contact="disable" sleep=")" +
                        sleep + R"("/></option>
    <worldbody>
      <body><freejoint/><geom size=".1"/>
        <body name="arm" pos=".3 0 0">
          <joint name="ball" type="ball" pos="0 .1 0"/>
          <joint type="slide" axis="1 2 3"/>
          <geom size=".05" pos=".1 .2 0"/>
          <geom name="pad" size=".05" pos=".2 0 .1"/>
          <body><site name="tip" pos=".4 .1 0"/></body>
      </body></body>
      <body><joint name="spin" axis="0 0 1"/><geom size=".1"/>
        <site name="rim" pos=".5 0 0"/></body>
    </worldbody><sensor>)" +
                        sensors + "</sensor></mujoco>");
}

constexpr char kRim[] =
    R"(<plugin plugin="mjgrad.jacobian_rate" objtype="site" objname="rim"/>)";

std::span<const double> Readings(const mjModel* m, const mjData* d) {
  return {d->sensordata, d->sensordata + m->nsensordata};
}

TEST(JacobianRateSensor, ReadsTheDriftAtTheStartOfAStockStep) {
  const Scene scene = WithSensors(R"(
    <plugin plugin="mjgrad.jacobian_rate" objtype="site" objname="tip"/>
    <plugin instance="shared" objtype="body" objname="arm"/>
    <plugin instance="shared" objtype="xbody" objname="arm"/>
    <plugin instance="shared" objtype="geom" objname="pad"/>)");
  const Frame frames[] = {Frame::Site(0), Frame::BodyCom(2), Frame::Body(2),
                          Frame::Geom(2)};
  for (const int integrator : {mjINT_EULER, mjINT_RK4, mjINT_IMPLICITFAST}) {
    scene.m()->opt.integrator = integrator;
    Randomize(scene, integrator);
    const Vector drift = Times(EngineJacobianRates(scene, frames), Qvel(scene));
    ASSERT_GT(Largest(drift), 1);
    scene.Step();
    EXPECT_LT(Distance(Readings(scene.m(), scene.d()), drift), 1e-10);
  }
}

TEST(JacobianRateSensor, ComputesOnScratchData) {
  const Scene scene = WithSensors(kRim);
  ScratchData scratch;
  ASSERT_TRUE(scratch.Fit(scene.m()).ok());
  scratch.get()->qvel[10] = 2;
  mj_forward(scene.m(), scratch.get());
  EXPECT_LT(
      Distance(Readings(scene.m(), scratch.get()), Vector{0, 0, 0, -2, 0, 0}),
      1e-14);
}

TEST(JacobianRateSensor, FollowsABodyThatSleepsAndWakes) {
  const Scene scene = WithSensors(kRim, "enable");
  scene.Step(30);
  ASSERT_EQ(scene.d()->ntree_awake, 0);
  EXPECT_EQ(Largest(Readings(scene.m(), scene.d())), 0);
  scene.d()->qvel[10] = 2;
  scene.Step();
  EXPECT_LT(Distance(Readings(scene.m(), scene.d()), Vector{0, 0, 0, -2, 0, 0}),
            1e-14);
}

TEST(JacobianRateSensor, DrawsItsVectorIfThereIsRoom) {
  const Scene scene = WithSensors(kRim);
  scene.d()->qvel[10] = 2;
  mj_forward(scene.m(), scene.d());
  mjvOption options;
  mjv_defaultOption(&options);
  mjvCamera camera;
  mjv_defaultCamera(&camera);
  mjvScene view;
  mjv_defaultScene(&view);
  mjv_makeScene(scene.m(), &view, 50);
  mjv_updateScene(scene.m(), scene.d(), &options, nullptr, &camera, mjCAT_ALL,
                  &view);
  const mjvGeom& arrow = view.geoms[0];
  EXPECT_EQ(arrow.type, mjGEOM_ARROW);
  EXPECT_FLOAT_EQ(arrow.pos[0], 0.5);
  EXPECT_FLOAT_EQ(arrow.mat[2], -1);  // It points at the hub.

  view.ngeom = view.maxgeom;
  mjp_getPlugin("mjgrad.jacobian_rate", nullptr)
      ->visualize(scene.m(), scene.d(), &options, &view,
                  scene.m()->sensor_plugin[0]);
  EXPECT_EQ(view.ngeom, view.maxgeom);
  mjv_freeScene(&view);
}

TEST(JacobianRateSensor, NamesABadSensorInACompileError) {
  const auto fails = [](const std::string& attributes, const char* remedy) {
    EXPECT_THAT(
        LoadError([&] {
          WithSensors(R"(<plugin name="bad" plugin="mjgrad.jacobian_rate" )" +
                      attributes + "/>");
        }),
        AllOf(HasSubstr("sensor 'bad'"), HasSubstr(remedy)));
  };
  fails(R"(objtype="joint" objname="ball")", "site, body, xbody or geom");
  fails("", "needs an objname");
  fails(R"(objtype="site" objname="tip" reftype="site" refname="rim")",
        "remove its reftype");
}

}  // namespace
}  // namespace mjgrad::testing
