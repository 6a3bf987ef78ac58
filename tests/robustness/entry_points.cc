#include "tests/robustness/entry_points.h"

#include <mujoco/mujoco.h>

#include <array>
#include <deque>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

// Each array is its own allocation, so that a sanitizer sees an overrun.
class Outputs {
 public:
  std::span<double> Add(mjtSize size) { return arrays_.emplace_back(size); }
  double* AddC(mjtSize size) { return Add(size).data(); }

  std::vector<double> Joined() const {
    std::vector<double> all;
    for (const std::vector<double>& array : arrays_)
      all.insert(all.end(), array.begin(), array.end());
    return all;
  }

 private:
  std::deque<std::vector<double>> arrays_;
};

namespace {

using Vector = std::vector<double>;

mjtSize Nx(const mjModel* m) { return 2 * m->nv + m->na; }

Vector StateOf(const mjModel* m, const mjData* d, int parts) {
  Vector state(mj_stateSize(m, parts));
  mj_getState(m, d, state.data(), parts);
  return state;
}

constexpr int kMotion = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;

std::string ErrorOfC(int result) {
  return result == 0 ? "" : mjgrad_lastError();
}

ExternalJacobians External(const mjModel* m, mjtSize rows, Outputs& out) {
  return {out.Add(rows * m->nv), out.Add(rows * 6 * m->nbody),
          out.Add(rows * 6 * m->nmocap)};
}

TransitionJacobians Matrices(const mjModel* m, Outputs& out) {
  const mjtSize nx = Nx(m);
  const mjtSize ns = m->nsensordata;
  return {out.Add(nx * nx),    out.Add(nx * m->nu),  out.Add(ns * nx),
          out.Add(ns * m->nu), External(m, nx, out), External(m, ns, out)};
}

template <auto kFunction, bool kTimeOfImpact>
std::string CallTransition(const mjModel* m, mjData* d, Workspace& workspace,
                           Outputs& out) {
  return kFunction(m, d, {kTimeOfImpact}, Matrices(m, out), workspace)
      .message();
}

template <auto kFunction>
std::string CallTransitionInC(const mjModel* m, mjData* d, Workspace&,
                              Outputs& out) {
  const TransitionJacobians j = Matrices(m, out);
  return ErrorOfC(kFunction(m, d, 1e-6, true, j.A.data(), j.B.data(),
                            j.C.data(), j.D.data()));
}

template <bool kInC>
std::string CallStep(const mjModel* m, mjData* d, Workspace& workspace,
                     Outputs& out) {
  const Vector before = StateOf(m, d, mjSTATE_INTEGRATION);
  std::string error = kInC ? ErrorOfC(mjgrad_stepTOI(m, d))
                           : StepToi(m, d, workspace).message();
  if (!error.empty()) return error;
  const int parts = kMotion | mjSTATE_TIME;
  mj_getState(m, d, out.AddC(mj_stateSize(m, parts)), parts);
  mj_setState(m, d, before.data(), mjSTATE_INTEGRATION);
  return "";
}

std::string CallJvp(const mjModel* m, mjData* d, Workspace& workspace,
                    Outputs& out) {
  return TransitionJvp(m, d, {}, {Vector(Nx(m), 1), Vector(m->nu, 1)},
                       {out.Add(Nx(m)), out.Add(m->nsensordata)}, workspace)
      .message();
}

std::string CallVjp(const mjModel* m, mjData* d, Workspace& workspace,
                    Outputs& out) {
  return TransitionVjp(m, d, {}, {Vector(Nx(m), 1), Vector(m->nsensordata, 1)},
                       {out.Add(Nx(m)), out.Add(m->nu)}, workspace)
      .message();
}

std::string CallAcceleration(const mjModel* m, mjData* d, Workspace& workspace,
                             Outputs& out) {
  return Acceleration(m, d, {},
                      {out.Add(m->nv * Nx(m)), out.Add(m->nv * m->nu),
                       out.Add(m->na * Nx(m)), out.Add(m->na * m->nu),
                       External(m, m->nv, out)},
                      workspace)
      .message();
}

std::string CallCheck(const mjModel* m, mjData* d, Workspace& workspace,
                      Outputs& out) {
  TransitionCheck check;
  const Status status = CheckTransition(m, d, {}, {.B = out.Add(Nx(m) * m->nu)},
                                        check, workspace);
  out.Add(1)[0] = check.B.error;
  return status.message();
}

std::string CallInverse(const mjModel* m, mjData* d, Workspace&, Outputs& out) {
  mju_zero(d->qacc, static_cast<int>(m->nv));
  std::array<double*, 7> a;
  for (int i = 0; i < 7; ++i)
    a[i] = out.AddC(m->nv * std::array{m->nv, m->nsensordata, m->nC}[i / 3]);
  return ErrorOfC(mjgrad_inverse(m, d, 1e-6, true, a[0], a[1], a[2], a[3], a[4],
                                 a[5], a[6]));
}

template <bool kBatch>
std::string CallRollout(const mjModel* m, mjData* d, Workspace& workspace,
                        Outputs& out) {
  constexpr int kSteps = 3;
  const Loss loss = [](const RolloutPoint& point, const PointGradient& by) {
    double sum = point.time;
    for (const double value : point.sensordata) sum += value;
    for (double& slope : by.sensordata) slope = 1;
    return sum;
  };
  // The batch has no memory for linearisations, so it uses checkpoints.
  RolloutProblem problem = {.steps = kSteps,
                            .running_loss = loss,
                            .final_loss = loss,
                            .uses_sensors = true};
  if (kBatch) problem.memory_budget = 0;
  const mjtSize points = kSteps + 1;
  RolloutResult result = {out.Add(Nx(m)), out.Add(kSteps * m->nu),
                          out.Add(points * mj_stateSize(m, kMotion)),
                          out.Add(points * m->nsensordata)};
  result.jacobians.states_by_start = out.Add(points * Nx(m) * Nx(m));
  const Status status = kBatch ? RolloutBatch(m, {&d, 1}, {&problem, 1},
                                              {&result, 1}, {&workspace, 1})
                               : Rollout(m, d, problem, result, workspace);
  out.Add(1)[0] = result.loss;
  return status.message();
}

std::string CallKnots(const mjModel* m, mjData* d, Workspace& workspace,
                      Outputs& out) {
  return TransitionBatch(m, d, StateOf(m, d, kMotion), {}, {}, Matrices(m, out),
                         {&workspace, 1})
      .message();
}

std::string CallWholeBody(const mjModel* m, mjData* d, Workspace& workspace,
                          Outputs& out) {
  const std::array frames = {Frame::Body(static_cast<int>(m->nbody) - 1)};
  const mjtSize nv = m->nv;
  return WholeBody(m, d, {.frames = frames},
                   {.position = out.Add(3),
                    .jacobian_rate = out.Add(6 * nv),
                    .acceleration = out.Add(6),
                    .centroidal_rate = out.Add(6 * nv),
                    .coriolis = out.Add(nv * nv),
                    .regressor = out.Add(nv * 10 * m->nbody)},
                   workspace)
      .message();
}

std::string CallEstimator(const mjModel* m, mjData* d, Workspace& workspace,
                          Outputs& out) {
  const std::array frames = {Frame::Body(static_cast<int>(m->nbody) - 1)};
  return EstimateJacobianRates(m, d, frames, {},
                               {out.Add(6 * m->nv), out.Add(6)}, workspace)
      .message();
}

std::string CallJacDot(const mjModel* m, mjData* d, Workspace&, Outputs& out) {
  constexpr std::array kPoint = {0.1, 0.2, 0.3};
  double* linear = out.AddC(3 * m->nv);
  return ErrorOfC(mjgrad_jacDot(m, d, linear, out.AddC(3 * m->nv),
                                kPoint.data(), static_cast<int>(m->nbody) - 1));
}

constexpr EntryPoint kEntryPoints[] = {
    {"Transition", true, CallTransition<Transition, false>},
    {"Transition with impacts", true, CallTransition<Transition, true>},
    {"TransitionByDifferences", true,
     CallTransition<TransitionByDifferences, false>},
    {"StepToi", true, CallStep<false>},
    {"TransitionJvp", true, CallJvp},
    {"TransitionVjp", true, CallVjp},
    {"Acceleration", true, CallAcceleration},
    {"CheckTransition", true, CallCheck},
    {"Rollout", true, CallRollout<false>},
    {"RolloutBatch", true, CallRollout<true>},
    {"TransitionBatch", true, CallKnots},
    {"WholeBody", true, CallWholeBody},
    {"EstimateJacobianRates", false, CallEstimator},
    {"mjgrad_transition", true, CallTransitionInC<mjgrad_transition>},
    {"mjgrad_transitionTOI", true, CallTransitionInC<mjgrad_transitionTOI>},
    {"mjgrad_stepTOI", true, CallStep<true>},
    {"mjgrad_inverse", true, CallInverse},
    {"mjgrad_jacDot", false, CallJacDot}};

}  // namespace

Outcome EntryPoint::Run(const mjModel* m, mjData* d,
                        Workspace& workspace) const {
  const Vector before = StateOf(m, d, mjSTATE_INTEGRATION);
  Outputs outputs;
  Outcome outcome = {call(m, d, workspace, outputs)};
  if (outcome.error.empty()) outcome.values = outputs.Joined();
  EXPECT_EQ(StateOf(m, d, mjSTATE_INTEGRATION), before) << name;
  EXPECT_EQ(d->pstack, 0) << name;
  return outcome;
}

Outcome EntryPoint::RunFresh(const mjModel* m, mjData* d) const {
  Outcome outcome;
  std::thread([&] {
    Workspace workspace;
    outcome = Run(m, d, workspace);
  }).join();
  return outcome;
}

std::span<const EntryPoint> EntryPoints() { return kEntryPoints; }

Scene BusyScene(const std::string& extra) {
  Scene scene = Scene::FromXml(R"(<mujoco>
    <worldbody>
      <geom type="plane" size="1 1 1"/>
      <body pos="0 0 .0995"><freejoint/><geom type="box" size=".1 .1 .1"/></body>
      <body pos="1 0 .101"><joint type="slide"/><geom size=".1"/></body>
      <body pos="2 0 1">
        <joint name="arm" axis="0 1 0" range="1 90" damping=".1"/>
        <geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/>
        <site name="tip" pos=".3 0 0"/>
      </body>
    </worldbody>
    <actuator><general joint="arm" dyntype="filter" dynprm=".1"/></actuator>
    <sensor><accelerometer site="tip"/><jointpos joint="arm"/></sensor>)" +
                               extra + "</mujoco>");
  scene.d()->qvel[6] = -1;
  scene.d()->qvel[7] = 0.01;
  return scene;
}

Warnings::Warnings() {
  text().clear();
  mju_user_warning = [](const char* message) { text() += message; };
}

Warnings::~Warnings() { mju_user_warning = nullptr; }

std::string& Warnings::text() {
  static std::string text;
  return text;
}

}  // namespace mjgrad::testing
