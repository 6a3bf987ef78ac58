#include "tools/examples/ilqr/humanoid_tasks.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tools/examples/ilqr/ilqr.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

ModelPtr HumanoidWithSensors() {
  const SpecPtr spec =
      ParseModel(MJGRAD_SAMPLE_MODELS "/humanoid/humanoid.xml");
  const auto add = [&](const std::string& name, mjtSensor type, mjtObj frame,
                       const char* body) {
    mjsSensor* sensor = mjs_addSensor(spec.get());
    mjs_setName(sensor->element, name.c_str());
    sensor->type = type;
    sensor->objtype = frame;
    mjs_setString(sensor->objname, body);
  };
  add("center", mjSENS_SUBTREECOM, mjOBJ_BODY, "torso");
  add("velocity", mjSENS_SUBTREELINVEL, mjOBJ_BODY, "torso");
  for (const std::string body :
       {"torso", "pelvis", "foot_left", "foot_right"}) {
    add(body, mjSENS_FRAMEPOS, mjOBJ_BODY, body.c_str());
    add(body + " velocity", mjSENS_FRAMELINVEL, mjOBJ_BODY, body.c_str());
    add(body + " up", mjSENS_FRAMEZAXIS, mjOBJ_XBODY, body.c_str());
    add(body + " forward", mjSENS_FRAMEXAXIS, mjOBJ_XBODY, body.c_str());
  }
  return Compile(spec.get());
}

ilqr::Problem HumanoidProblem(const mjModel* m, const HumanoidTask& task,
                              int steps) {
  ilqr::Problem problem = {.steps = steps,
                           .goal = {m->qpos0, m->qpos0 + m->nq},
                           .running = std::vector<double>(2 * m->nv),
                           .final = std::vector<double>(2 * m->nv),
                           .effort = 0.1};
  // The joints' posture and speed, but not the torso's.
  std::fill_n(problem.running.begin() + 6, m->nv - 6, 0.05);
  std::fill_n(problem.running.begin() + m->nv + 6, m->nv - 6, 0.0005);

  using Terms = std::vector<std::pair<const char*, double>>;
  const auto add = [&](int axis, const Terms& terms, double target,
                       double weight, double knee) {
    ilqr::Residual& residual = problem.residuals.emplace_back(
        ilqr::Residual{{}, target, weight, knee});
    for (const auto& [name, factor] : terms) {
      residual.terms.emplace_back(
          m->sensor_adr[mj_name2id(m, mjOBJ_SENSOR, name)] + axis, factor);
    }
  };
  constexpr int kX = 0;
  constexpr int kY = 1;
  constexpr int kZ = 2;
  add(kZ, {{"torso", 1}, {"foot_left", -0.5}, {"foot_right", -0.5}}, 1.2, 10,
      0.05);
  add(kY, {{"pelvis forward", 1}}, 0, 1, 0.2);
  for (const int axis : {kX, kY}) {
    // The point that the body would come to rest over, between the feet.
    add(axis,
        {{"center", 1},
         {"velocity", 0.25},
         {"foot_left", -0.5},
         {"foot_right", -0.5}},
        axis == kX ? 0.18 * task.speed : 0, 5, 0.05);
    const double speed = axis == kX ? task.speed : 0;
    add(axis, {{"velocity", 1}}, speed, 1, 0.2);
    add(axis,
        {{"velocity", 1},
         {"foot_left velocity", -0.5},
         {"foot_right velocity", -0.5}},
        0, 0.5, 0.2);
    add(axis, {{"torso up", 1}}, 0, 2, 0.2);
    add(axis, {{"pelvis up", 1}}, 0, 1, 0.2);
    add(axis, {{"foot_left up", 1}}, 0, 0.2, 0.2);
    add(axis, {{"foot_right up", 1}}, 0, 0.2, 0.2);
  }
  return problem;
}

}  // namespace mjgrad::tools
