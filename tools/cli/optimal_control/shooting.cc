#include "tools/cli/optimal_control/shooting.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

DataPtr Start(const mjModel* m, std::span<const double> unknowns) {
  DataPtr d = MakeData(m);
  if (m->nu == 0) std::ranges::copy(unknowns, d->qvel);
  return d;
}

// The two parts of the loss. Each adds its gradient, unless that is empty.
double Miss(const Task& task, std::span<const double> qpos,
            std::span<double> by_state) {
  const double dx = qpos[qpos.size() - 2] - task.target.x;
  const double dy = qpos[qpos.size() - 1] - task.target.y;
  if (!by_state.empty()) {
    by_state[qpos.size() - 2] += 2 * dx;
    by_state[qpos.size() - 1] += 2 * dy;
  }
  return dx * dx + dy * dy;
}

double Effort(const mjModel* m, const Task& task, const double* ctrl,
              std::span<double> by_ctrl) {
  const double weight = task.effort * m->opt.timestep;
  mju_addToScl(by_ctrl.data(), ctrl, 2 * weight,
               static_cast<int>(by_ctrl.size()));
  return weight * mju_dot(ctrl, ctrl, static_cast<int>(m->nu));
}

}  // namespace

ModelPtr RigidModel(const Task& task) {
  return Compile(ParseProjectModel(task.name + ".xml").get());
}

ModelPtr SpringModel(const Task& task) {
  const SpecPtr spec = ParseProjectModel(task.name + ".xml");
  const double restitution = std::stod(
      mj_getPluginConfig(Compile(spec.get()).get(), 0, "restitution"));
  RemoveImpactPlugin(spec.get());
  ModelPtr m = Compile(spec.get());

  // Half a period at damping ratio ζ keeps e = exp(−π ζ / √(1 − ζ²)).
  const double decay = -std::log(restitution);
  const double ratio = decay / std::hypot(std::numbers::pi, decay);
  m->opt.enableflags |= mjENBL_OVERRIDE;
  m->opt.o_solref[0] = -task.stiffness;
  m->opt.o_solref[1] = -2 * ratio * std::sqrt(task.stiffness);
  // A low impedance leaves the spring alone. A high one would also cancel the
  // other forces, in a jump at first touch that the gradient cannot see.
  m->opt.o_solimp[0] = m->opt.o_solimp[1] = 1e-3;
  return m;
}

Objective CorrectedObjective(const mjModel* m, const Task& task) {
  return [m, &task, workspace = std::make_shared<Workspace>()](
             std::span<const double> unknowns, std::span<double> gradient) {
    RolloutProblem problem = {.steps = task.steps};
    problem.running_loss = [&](const RolloutPoint& at,
                               const PointGradient& by) {
      return Effort(m, task, at.ctrl.data(), by.ctrl);
    };
    problem.final_loss = [&](const RolloutPoint& at, const PointGradient& by) {
      return Miss(task, at.qpos, by.state);
    };
    std::vector<double> by_start(2 * m->nv);
    RolloutResult result = {.by_start = by_start};
    if (m->nu > 0) {
      problem.controls = unknowns;
      result.by_controls = gradient;
    }
    ThrowIfError(
        Rollout(m, Start(m, unknowns).get(), problem, result, *workspace));
    if (m->nu == 0) std::copy_n(&by_start[m->nv], 2, gradient.begin());
    return result.loss;
  };
}

Objective StockObjective(const mjModel* m, const Task& task) {
  return
      [m, &task](std::span<const double> unknowns, std::span<double> gradient) {
        const int nx = static_cast<int>(2 * m->nv);
        const int nu = static_cast<int>(m->nu);
        const DataPtr d = Start(m, unknowns);
        std::vector<double> a(task.steps * nx * nx), b(task.steps * nx * nu);
        for (int k = 0; k < task.steps; ++k) {
          std::copy_n(unknowns.data() + k * nu, nu, d->ctrl);
          mjd_transitionFD(m, d.get(), 1e-7, /*flg_centered=*/false,
                           &a[k * nx * nx], nu > 0 ? &b[k * nx * nu] : nullptr,
                           nullptr, nullptr);
          mj_step(m, d.get());
        }

        // λ is the gradient by the state: ∂loss/∂u = Bᵀ λ, and λ ← Aᵀ λ.
        std::vector<double> by_state(nx), by_next_state(nx);
        double loss = Miss(task, std::span(d->qpos, m->nq), by_state);
        for (int k = task.steps - 1; k >= 0; --k) {
          by_next_state.swap(by_state);
          const std::span<double> by_ctrl = gradient.subspan(k * nu, nu);
          mju_mulMatTVec(by_state.data(), &a[k * nx * nx], by_next_state.data(),
                         nx, nx);
          mju_mulMatTVec(by_ctrl.data(), b.data() + k * nx * nu,
                         by_next_state.data(), nx, nu);
          loss += Effort(m, task, unknowns.data() + k * nu, by_ctrl);
        }
        if (nu == 0) std::copy_n(&by_state[m->nv], 2, gradient.begin());
        return loss;
      };
}

Motion Replay(const mjModel* m, const Task& task,
              std::span<const double> unknowns) {
  const DataPtr d = Start(m, unknowns);
  Motion motion;
  motion.paths.resize(m->nq / 2);
  const auto record = [&] {
    for (int ball = 0; ball < m->nq / 2; ++ball) {
      motion.paths[ball].push_back({d->qpos[2 * ball], d->qpos[2 * ball + 1]});
    }
  };
  record();
  Workspace workspace;
  for (int k = 0; k < task.steps; ++k) {
    std::copy_n(unknowns.data() + k * m->nu, m->nu, d->ctrl);
    motion.loss += Effort(m, task, d->ctrl, {});
    ThrowIfError(StepToi(m, d.get(), workspace));
    for (const Event& event : workspace.report().events()) {
      if (event.kind == Event::Kind::kImpact) motion.impacts.push_back(event);
    }
    record();
  }
  motion.loss += Miss(task, std::span(d->qpos, m->nq), {});
  return motion;
}

}  // namespace mjgrad::tools
