#include "tests/sensors/fixtures.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

ScopedSensorCallback* active_callback = nullptr;

}  // namespace

Scene SensorRig(const std::string& sensors, const std::string& options) {
  Scene scene = Scene::FromXml(absl::StrCat(
      "<mujoco>", options,
      R"(<default><joint damping="0.2" armature="0.01" stiffness="0.5"/></default>
      <worldbody><geom name="floor" type="plane" size="1 1 1"/><site name="post" pos="0.3 0.2 0.5"/>
        <camera name="aim" mode="targetbody" target="arm" pos="1 1 1"/>
        <body name="hand" mocap="true" pos="0.1 0 0.4"><geom size="0.1" pos="0 0.02 -0.12"/></body>
        <body name="base" pos="0 0 0.09"><freejoint/><geom size="0.12" condim="4"/><site name="imu" pos="0.02 0 0"/>
          <body name="arm" pos="0.2 0 0" gravcomp="0.3"><joint name="j" axis="0 1 0.3"/><joint name="b" type="ball"/>
            <geom name="arm" type="capsule" size="0.03 0.1" pos="0.1 0 0"/><site name="tip" pos="0.1 0.1 0"/></body></body>
      </worldbody>
      <tendon><spatial stiffness="3" damping="1"><site site="post"/><site site="tip"/></spatial></tendon>
      <equality><weld body1="hand" body2="arm" solref="0.2 1"/></equality>
      <actuator><position joint="j" kp="4" timeconst="0.1"/><velocity joint="b" gear="1 1 0"/></actuator>
      <sensor>)",
      sensors,
      R"(<gyro site="imu"/><accelerometer site="imu"/></sensor></mujoco>)"));
  Converge(scene.m());
  std::mt19937 random(4);
  Randomize(scene, random, 0.02);
  scene.d()->xfrc_applied[19] = 2;
  mj_forward(scene.m(), scene.d());
  EXPECT_EQ(scene.d()->ncon, 3);
  return scene;
}

ScopedSensorCallback::ScopedSensorCallback(Body body) : body_(std::move(body)) {
  active_callback = this;
  mjcb_sensor = [](const mjModel* m, mjData* d, int stage) {
    ScopedSensorCallback& self = *active_callback;
    ++self.calls;
    const double inertia = std::reduce(d->M, d->M + m->nC);
    if (std::exchange(self.inertia_, inertia) != inertia)
      ++self.position_stages;
    self.body_(m, d, stage);
  };
}

ScopedSensorCallback::~ScopedSensorCallback() { mjcb_sensor = nullptr; }

Jacobians DifferentiateWith(const Scene& scene, const StepOptions& options) {
  Jacobians result(scene.m());
  Workspace workspace;
  const Status status =
      Transition(scene.m(), scene.d(), options, result.spans(), workspace);
  if (!status.ok()) throw std::runtime_error(status.message());
  result.report = workspace.report();
  return result;
}

double RowError(const Jacobians& ours, const Jacobians& oracle, int first,
                int end) {
  double worst = 0;
  for (int row = first; row < end; ++row) {
    const auto joined = [row](const Jacobians& j) {
      const double* c = j.C.data() + row * j.nx;
      const double* d = j.D.data() + row * j.nu;
      std::vector<double> both(c, c + j.nx);
      both.insert(both.end(), d, d + j.nu);
      return both;
    };
    worst = std::max(worst, RelativeError(joined(ours), joined(oracle)));
  }
  return worst;
}

}  // namespace mjgrad::testing
