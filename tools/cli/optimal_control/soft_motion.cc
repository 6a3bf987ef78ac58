#include "tools/cli/optimal_control/soft_motion.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

// Data whose flexvert_xpos is that of `qpos`.
DataPtr Posed(const mjModel* m, const double* qpos) {
  DataPtr d = MakeData(m);
  std::copy_n(qpos, m->nq, d->qpos);
  mj_kinematics(m, d.get());
  mj_comPos(m, d.get());
  mj_flex(m, d.get());
  return d;
}

}  // namespace

SoftMotion Simulate(const mjModel* m, const mjData* start,
                    RolloutProblem problem, Workspace& workspace) {
  const std::size_t size = m->nq + m->nv + m->na;
  std::vector<double> states((problem.steps + 1) * size);
  RolloutResult result = {.states = states};
  problem.policy.backward = nullptr;
  ThrowIfError(Rollout(m, start, problem, result, workspace));
  SoftMotion motion;
  for (std::size_t first = 0; first < states.size(); first += size) {
    motion.emplace_back(&states[first], &states[first] + m->nq);
  }
  return motion;
}

Marker::Marker(const mjModel* m, double height) {
  const DataPtr d = Posed(m, m->qpos0);
  for (int vertex = 0; vertex < m->nflexvert; ++vertex) {
    const int dof = m->body_dofadr[m->flex_vertbodyid[vertex]];
    const double* position = d->flexvert_xpos + 3 * vertex;
    if (dof < 0 || position[2] >= height) continue;
    dofs_.push_back(dof);
    mju_addTo3(rest_.data(), position);
  }
  for (double& entry : rest_) entry /= dofs_.size();
}

Vector3 Marker::Position(std::span<const double> qpos) const {
  Vector3 position = Velocity(qpos);
  mju_addTo3(position.data(), rest_.data());
  return position;
}

Vector3 Marker::Velocity(std::span<const double> qvel) const {
  Vector3 mean = {};
  for (const int dof : dofs_) {
    mju_addToScl3(mean.data(), &qvel[dof], 1.0 / dofs_.size());
  }
  return mean;
}

void Marker::Spread(const Vector3& total, std::span<double> values) const {
  for (const int dof : dofs_) {
    mju_addToScl3(&values[dof], total.data(), 1.0 / dofs_.size());
  }
}

double Marker::Miss(const RolloutPoint& point, const Vector3& target,
                    double weight, const PointGradient& gradient) const {
  Vector3 miss = Position(point.qpos);
  mju_subFrom3(miss.data(), target.data());
  Spread({2 * weight * miss[0], 2 * weight * miss[1], 2 * weight * miss[2]},
         gradient.state);
  return weight * mju_dot3(miss.data(), miss.data());
}

std::vector<Point> Marker::Path(const SoftMotion& motion) const {
  std::vector<Point> path;
  for (const std::vector<double>& qpos : motion) {
    const Vector3 position = Position(qpos);
    path.push_back({position[0], position[2]});
  }
  return path;
}

std::vector<Point> Outline(const mjModel* m, std::span<const double> qpos) {
  const DataPtr d = Posed(m, qpos.data());
  const auto at = [&](int vertex) {
    return Point{d->flexvert_xpos[3 * vertex],
                 d->flexvert_xpos[3 * vertex + 2]};
  };
  // The edges of exactly one surface triangle that faces the viewer.
  std::set<std::pair<int, int>> edges;
  for (int face = 0; face < m->flex_shellnum[0]; ++face) {
    const int* corners = m->flex_shell + 3 * face;
    const Point a = at(corners[0]);
    const Point b = at(corners[1]);
    const Point c = at(corners[2]);
    if ((b.x - a.x) * (c.y - a.y) <= (b.y - a.y) * (c.x - a.x)) continue;
    for (int k = 0; k < 3; ++k) {
      const auto [edge, is_new] =
          edges.insert(std::minmax(corners[k], corners[(k + 1) % 3]));
      if (!is_new) edges.erase(edge);
    }
  }
  std::vector<Point> segments;
  for (const auto& [from, to] : edges) {
    segments.insert(segments.end(), {at(from), at(to), {NAN, NAN}});
  }
  return segments;
}

Panel SoftLossPanel(std::vector<Series> runs) {
  return {.title = "The optimisation",
          .x = {"gradients"},
          .y = {"lowest loss so far (m²)", /*log=*/true},
          .series = std::move(runs)};
}

}  // namespace mjgrad::tools
