#include "tests/impact/scenes.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

Scene MakeScene(const std::string& worldbody, const SceneOptions& options) {
  std::string extension;
  std::string host;
  if (!options.restitution.empty()) {
    extension = absl::StrFormat(
        R"(<extension><plugin plugin="mjgrad.impact"><instance name="impacts">
           <config key="restitution" value="%s"/></instance></plugin></extension>)",
        options.restitution);
    host = R"(<plugin instance="impacts"/>)";
  }
  return Scene::FromXml(absl::StrFormat(
      "<mujoco>%s<option %s/><worldbody>%s%s</worldbody>%s</mujoco>", extension,
      options.option, host, worldbody, options.extra));
}

std::string Ball(const std::string& position, double radius, double mass) {
  return absl::StrFormat(
      R"(<body pos="%s"><freejoint/><geom size="%g" mass="%g" condim="1"/></body>)",
      position, radius, mass);
}

void SetVelocity(const Scene& scene, const std::vector<double>& qvel) {
  std::ranges::copy(qvel, scene.d()->qvel);
}

Scene At(Scene scene, const std::vector<double>& qpos,
         const std::vector<double>& qvel) {
  std::ranges::copy(qpos, scene.d()->qpos);
  mj_normalizeQuat(scene.m(), scene.d()->qpos);
  SetVelocity(scene, qvel);
  return scene;
}

std::vector<Event> Step(const Scene& scene) {
  static thread_local Workspace workspace;
  const Status status = StepToi(scene.m(), scene.d(), workspace);
  if (!status.ok()) throw std::runtime_error(status.message());
  const std::span<const Event> events = workspace.report().events();
  return {events.begin(), events.end()};
}

std::vector<Event> StopBeforeEvents(const Scene& scene, int max_steps) {
  std::vector<double> state(mj_stateSize(scene.m(), mjSTATE_INTEGRATION));
  for (int i = 0; i < max_steps; ++i) {
    mj_getState(scene.m(), scene.d(), state.data(), mjSTATE_INTEGRATION);
    std::vector<Event> events = Step(scene);
    if (events.empty()) continue;
    mj_setState(scene.m(), scene.d(), state.data(), mjSTATE_INTEGRATION);
    return events;
  }
  return {};
}

std::vector<double> ChainedSlope(const Scene& scene, int steps, int entry,
                                 const StepFunction& step) {
  Workspace workspace;
  std::vector<double> slope(2 * scene.m()->nv);
  std::vector<double> next = slope;
  slope[entry] = 1;
  for (int i = 0; i < steps; ++i) {
    const Status status =
        TransitionJvp(scene.m(), scene.d(), {.time_of_impact = true}, {slope},
                      {next}, workspace);
    if (!status.ok() || !workspace.report().analytic()) {
      throw std::runtime_error(status.message() +
                               workspace.report().ToString());
    }
    slope.swap(next);
    step(scene.m(), scene.d());
  }
  return slope;
}

double KineticEnergy(const Scene& scene) {
  mj_fwdPosition(scene.m(), scene.d());
  mj_energyVel(scene.m(), scene.d());
  return scene.d()->energy[1];
}

}  // namespace mjgrad::testing
