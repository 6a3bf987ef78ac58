// The README's program at release 0.1, which must keep working as it is.

#include <mjgrad/rollout.h>
#include <mujoco/mujoco.h>

#include <cstdio>
#include <vector>

int main() {
  char error[1000];
  mjModel* m = mj_loadXML("models/bounce.xml", nullptr, error, sizeof(error));
  if (m == nullptr) mju_error("%s", error);
  mjData* d = mj_makeData(m);
  mj_resetDataKeyframe(m, d, 0);

  mjgrad::RolloutProblem problem{.steps = 480};
  problem.final_loss = [](const auto& point, const auto& gradient) {
    gradient.state[2] += 1;
    return point.qpos[2];  // The final height.
  };
  std::vector<double> by_start(2 * m->nv);
  mjgrad::RolloutResult result{.by_start = by_start};
  mjgrad::Workspace workspace;
  const mjgrad::Status status =
      mjgrad::Rollout(m, d, problem, result, workspace);
  if (!status.ok()) mju_error("%s", status.message().c_str());

  // Prints: height 1.200, slope -1.000
  std::printf("height %.3f, slope %.3f\n", result.loss, by_start[2]);
  mj_deleteData(d);
  mj_deleteModel(m);
}
