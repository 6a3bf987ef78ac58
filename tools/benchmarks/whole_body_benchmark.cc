// Whole-body terms on MuJoCo's humanoid. Every workload starts from qpos and
// qvel, and so includes the kinematics that it needs.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using Vector = std::vector<double>;

DataPtr MovingHumanoid(const mjModel* m) {
  DataPtr d = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), FindKeyframe(m, "stand_on_left_leg"));
  for (int i = 0; i < m->nv; ++i) d->qvel[i] = std::sin(i + 1);
  return d;
}

std::vector<Frame> HandsFeetAndCom(const mjModel* m) {
  std::vector<Frame> frames;
  for (const char* name :
       {"hand_left", "hand_right", "foot_left", "foot_right"}) {
    frames.push_back(Frame::Body(mj_name2id(m, mjOBJ_BODY, name)));
  }
  frames.push_back(Frame::SubtreeCom(mj_name2id(m, mjOBJ_BODY, "torso")));
  return frames;
}

// mj_jacDot times v. For a centre of mass it is the bodies' weighted mean.
void DriftByEngine(const mjModel* m, mjData* d,
                   const std::vector<Frame>& frames, Vector& rate,
                   Vector& drift) {
  const int nv = static_cast<int>(m->nv);
  double* angular = rate.data();
  double* linear = angular + 3 * nv;
  mj_kinematics(m, d);
  mj_comPos(m, d);
  mj_comVel(m, d);
  double* out = drift.data();
  for (const Frame& frame : frames) {
    if (frame.kind == Frame::Kind::kBody) {
      mj_jacDot(m, d, linear, angular, d->xpos + 3 * frame.id, frame.id);
      mju_mulMatVec(out, angular, d->qvel, 6, nv);
    } else {
      std::fill_n(out, 6, 0);
      for (int body = frame.id; body < m->nbody; ++body) {
        double part[3];
        mj_jacDot(m, d, linear, nullptr, d->xipos + 3 * body, body);
        mju_mulMatVec(part, linear, d->qvel, 3, nv);
        mju_addToScl3(out + 3, part,
                      m->body_mass[body] / m->body_subtreemass[frame.id]);
      }
    }
    out += 6;
  }
}

void WholeBodyDrift(benchmark::State& state) {
  const ModelPtr model = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (model == nullptr) return;
  const mjModel* m = model.get();
  const DataPtr d = MovingHumanoid(m);
  const std::vector<Frame> frames = HandsFeetAndCom(m);
  Vector drift(6 * frames.size());
  Vector rate(6 * m->nv);
  Workspace workspace;
  const auto analytic = [&] {
    ThrowIfError(
        WholeBody(m, d.get(), {.frames = frames}, {.drift = drift}, workspace));
  };
  const auto estimator = [&](bool centered) {
    return [&, centered] {
      ThrowIfError(EstimateJacobianRates(m, d.get(), frames,
                                         {.centered = centered},
                                         {.drift = drift}, workspace));
    };
  };
  Compare(state, {{"mjgrad", analytic},
                  {"centred", estimator(true)},
                  {"forward", estimator(false)},
                  {"mj_jacDot",
                   [&] { DriftByEngine(m, d.get(), frames, rate, drift); }}});
}
BENCHMARK(WholeBodyDrift);

void WholeBodyMatrices(benchmark::State& state) {
  const ModelPtr model = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (model == nullptr) return;
  const mjModel* m = model.get();
  const DataPtr d = MovingHumanoid(m);
  const std::vector<Frame> frames = HandsFeetAndCom(m);
  const Vector qacc(m->nv, 1);
  Vector jacobian(6 * frames.size() * m->nv), jacobian_rate = jacobian;
  Vector momentum(6 * m->nv), momentum_rate = momentum;
  Vector coriolis(m->nv * m->nv), mass_rate = coriolis;
  Vector regressor(m->nv * 10 * m->nbody);
  Workspace workspace;
  const auto find = [&](const std::vector<Frame>& wanted,
                        const WholeBodyTerms& terms) {
    return [&, wanted, terms] {
      ThrowIfError(WholeBody(m, d.get(), {.frames = wanted, .qacc = qacc},
                             terms, workspace));
    };
  };
  Compare(state, {{"mj_forward", [&] { mj_forward(m, d.get()); }},
                  {"jacobians", find(frames, {.jacobian = jacobian,
                                              .jacobian_rate = jacobian_rate})},
                  {"centroidal", find({}, {.centroidal_matrix = momentum,
                                           .centroidal_rate = momentum_rate})},
                  {"coriolis", find({}, {.coriolis = coriolis,
                                         .mass_matrix_rate = mass_rate})},
                  {"regressor", find({}, {.regressor = regressor})}});
}
BENCHMARK(WholeBodyMatrices);

}  // namespace
}  // namespace mjgrad::tools
